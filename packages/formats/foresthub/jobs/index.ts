export { evaluate } from "../run/expressions/evaluate.ts";
