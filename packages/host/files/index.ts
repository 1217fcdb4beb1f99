export { FileError, type Problem } from "#formats/common";
