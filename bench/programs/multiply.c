// Multiplies large numbers of many sizes, which GMP does in assembly.
#include <gmp.h>

int main(void) {
  mpz_t left, right, product;
  mpz_inits(left, right, product, NULL);
  for (int round = 0; round < 60000; round++) {
    mpz_ui_pow_ui(left, 3, 100 + round * 37 % 20000);
    mpz_add_ui(right, left, 1);
    mpz_mul(product, left, right);
  }
  return 0;
}
