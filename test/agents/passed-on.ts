import { scriptedModel } from "troupe/testing";

export const SECRET = "Zq81notReal4x";
export const INPUT = `password=${SECRET}`;

/** It repeats the last placeholder that it was shown, with nothing around it that tells of a secret. */
export const repeating = () =>
  scriptedModel(
    ({ messages }) =>
      `Use ${JSON.stringify(messages)
        .match(/\[CREDENTIAL_\d+]/g)
        ?.at(-1)} today.`,
  );
export const seenBy = ({ calls }) => JSON.stringify(calls.map(({ messages }) => messages));
