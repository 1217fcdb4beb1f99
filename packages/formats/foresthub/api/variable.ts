/** An environment variable. One that was read from a file may end with a line break. */
export const variable = (name: string): string | undefined => process.env[name]?.trim() || undefined;
