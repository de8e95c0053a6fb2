// Starts and ends an embedded Python in turn. Each time, only its names differ.
#include <Python.h>

int main(void) {
  for (int round = 0; round < 4; round++) {
    char script[500];
    snprintf(script, sizeof script,
             "import asyncio, os\n"
             "async def job_%d(): os.getppid()\n"
             "async def main(): await asyncio.create_task(job_%d(), name='t%d')\n"
             "asyncio.run(main())\n",
             round, round, round);
    Py_Initialize();
    if (PyRun_SimpleString(script) != 0) return 1;
    Py_Finalize();
  }
}
