export { forEach, type ForEachOptions } from "./control/for-each.ts";
export { machine, type MachineOptions } from "./machine/machine.ts";
