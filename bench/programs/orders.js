// Makes, groups, sorts and serialises records, as a service might. Its argument multiplies the work.
function makeOrder(id) {
  const items = [];
  for (let item = 0; item <= id % 5; item++) items.push({ name: `item-${(id * 31 + item) % 997}`, cents: (id * 7 + item) % 5000 });
  return { id, customer: `customer-${id % 1013}`, items };
}

function depthOf(value) {
  return typeof value === "object" ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0;
}

let sum = 0;
for (let round = 0; round < 100 * Number(process.argv[2]); round++) {
  const orders = Array.from({ length: 8000 }, (_, id) => makeOrder(id + round));
  const spent = new Map();
  for (const { customer, items } of orders) spent.set(customer, items.reduce((cents, item) => cents + item.cents, spent.get(customer) ?? 0));
  sum += [...spent].sort((one, other) => one[1] - other[1])[0][1] + depthOf(JSON.parse(JSON.stringify(orders)));
}
globalThis.sum = sum;
