import { executor } from "../../dist/packages/troupe/index.js";

export default executor({
  id: "twin",
  key: ({ station }) => station,
  place: { node: "cloud" },
  state: () => ({ level: 0, readings: 0 }),
  execute({ level }, ctx) {
    ctx.state.level = level;
    return ++ctx.state.readings;
  },
});
