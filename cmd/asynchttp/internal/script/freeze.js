// Freezes every object that a script can reach without having made it, so that
// no run can leave anything there for the next.
(function (builtins, globalObject) {
  const queue = [builtins];

  // A frozen prototype would also forbid `error.name = "x"` on a script's own
  // object. A setter that defines the property on that object allows it again.
  const errors = [Error, TypeError, RangeError, SyntaxError, ReferenceError, URIError, EvalError];
  for (const { prototype } of [Object, Function, ...errors]) {
    for (const key of Object.getOwnPropertyNames(prototype)) {
      const { value, writable } = Object.getOwnPropertyDescriptor(prototype, key);
      if (!writable) continue;
      queue.push(value);
      Object.defineProperty(prototype, key, {
        get: () => value,
        set(own) {
          Object.defineProperty(this, key, { value: own, writable: true, enumerable: true, configurable: true });
        },
      });
    }
  }

  // No property leads to the prototypes of these.
  queue.push(
    [].values(), ""[Symbol.iterator](), new Map().keys(), new Set().keys(), "".matchAll(/./g),
    function* () {}, async function () {},
  );

  const seen = new Set([globalObject]);
  while (queue.length > 0) {
    const object = queue.pop();
    if (Object(object) !== object || seen.has(object)) continue;
    seen.add(object);
    Object.freeze(object);
    queue.push(Object.getPrototypeOf(object));
    for (const key of Reflect.ownKeys(object)) {
      const { value, get, set } = Object.getOwnPropertyDescriptor(object, key);
      queue.push(value, get, set);
    }
  }
});
