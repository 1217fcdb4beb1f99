// A node hosts every keyed executor that its process has made, and test files share a process. So before each file, this
// takes away what earlier files made. What a fixture made as it was loaded stays, since it is not loaded again.

class Definitions extends Map {
  ofFixtures = new Map();

  set(name, definition) {
    const limit = Error.stackTraceLimit;
    Error.stackTraceLimit = Infinity;
    if (!/^ +at (?!async ).*\.test\.ts/m.test(new Error().stack)) this.ofFixtures.set(name, definition);
    Error.stackTraceLimit = limit;
    return super.set(name, definition);
  }

  delete(name) {
    this.ofFixtures.delete(name);
    return super.delete(name);
  }

  reset() {
    this.clear();
    for (const [name, definition] of this.ofFixtures) super.set(name, definition);
  }
}

const catalog = (globalThis[Symbol.for("troupe.catalog")] ??= { byName: new Definitions(), listeners: new Set() });
catalog.byName.reset();
