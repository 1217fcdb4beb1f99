import { createReadStream } from "node:fs";
import { access } from "node:fs/promises";
import { messageOf } from "#core";
import { readAtMost } from "#io";
import type { FrameSize, FrameSource, Request } from "../driver.ts";
import type { CameraDevice } from "../manifest.ts";
import { run } from "./programs.ts";
import { testImage } from "./test-image.ts";

const LIMITS = { diesWithNode: true, timeoutMs: 25_000, maxBytes: 32 * 2 ** 20 };

interface Shot extends FrameSize {
  entry: CameraDevice;
  name: string;
  signal: AbortSignal;
}

const collect = (chunks: AsyncIterable<Uint8Array>) =>
  readAtMost(chunks, LIMITS.maxBytes, () => new Error("The frame is larger than 32 MiB."));

/** The entry's URL with its credentials in it, wherever the manifest gave them. */
function urlOf({ url = "", username, password }: CameraDevice): URL {
  const whole = new URL(url);
  if (username) whole.username = encodeURIComponent(username);
  if (password) whole.password = encodeURIComponent(password);
  return whole;
}

async function download(url: URL, signal: AbortSignal): Promise<Buffer> {
  const login = url.username && Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString("base64");
  const bare = Object.assign(new URL(url), { username: "", password: "" });
  const response = await fetch(bare, { signal, headers: login ? { authorization: `Basic ${login}` } : {} }).catch(
    (error: Error) => Promise.reject(new Error(`${url.host} does not answer: ${messageOf(error.cause ?? error)}`)),
  );
  if (response.ok && response.body) return collect(response.body);
  await response.body?.cancel();
  throw new Error(`${url.host} answered with the status ${response.status}.`);
}

function ffmpeg(input: string[], { width, height, signal }: Shot, playlist?: string): Promise<Buffer> {
  const scale = width ? ["-vf", `scale=${width}:${height}`] : [];
  const output = ["-frames:v", "1", ...scale, "-f", "image2pipe", "-c:v", "mjpeg", "pipe:1"];
  return run("ffmpeg", ["-nostdin", "-loglevel", "error", ...input, ...output], { ...LIMITS, signal, input: playlist });
}

/** Any user can read a program's arguments, so a URL with a password goes in as a playlist. That needs ffmpeg 5. */
function rtspFrame(shot: Shot): Promise<Buffer> {
  const { href, password } = urlOf(shot.entry);
  if (!password) return ffmpeg(["-rtsp_transport", "tcp", "-i", href], shot);
  const playlist = `ffconcat version 1.0\nfile '${href.replaceAll("'", `'\\''`)}'\noption rtsp_transport tcp\n`;
  const input = ["-f", "concat", "-safe", "0", "-protocol_whitelist", "pipe,tcp,tls", "-i", "pipe:0"];
  return ffmpeg(input, shot, playlist);
}

const SOURCES: Record<CameraDevice["type"], (shot: Shot) => Promise<Uint8Array>> = {
  debug: testImage,
  raw: ({ entry, signal }) => collect(createReadStream(entry.device ?? "", { signal })),
  http: ({ entry, signal }) => download(urlOf(entry), signal),
  v4l2: (shot) => ffmpeg(["-f", "v4l2", "-i", shot.entry.device ?? ""], shot),
  rtsp: (shot) =>
    rtspFrame(shot).catch((error: unknown) => {
      throw new Error(messageOf(error).replace(/\/\/\S*@/g, "//"));
    }),
  service({ entry, name, width, height, signal }) {
    const url = urlOf(entry);
    url.pathname = url.pathname.replace(/\/?(capture)?$/, "/capture");
    for (const [key, value] of Object.entries({ name, width, height }))
      if (value) url.searchParams.set(key, `${value}`);
    return download(url, signal);
  },
  libcamera({ width, height, signal }) {
    const size = width ? ["--width", `${width}`, "--height", `${height}`] : [];
    const still = (program: string) =>
      run(program, ["--nopreview", "--immediate", ...size, "--output", "-"], { ...LIMITS, signal });
    // It had the second name before Raspberry Pi OS 12.
    return still("rpicam-still").catch((error: NodeJS.ErrnoException) =>
      error.code === "ENOENT" ? still("libcamera-still") : Promise.reject(error),
    );
  },
};

/** A camera on the network may well come up after the node, so only local ones must be there. */
export async function probeCamera({ type, device = "" }: CameraDevice): Promise<void> {
  if (type === "v4l2" || type === "raw") await access(device);
}

export async function openCamera({ entry, spec }: Request<"camera">): Promise<FrameSource> {
  await probeCamera(entry);
  return {
    async capture(size, cancelled) {
      const signal = AbortSignal.any([AbortSignal.timeout(LIMITS.timeoutMs), ...(cancelled ? [cancelled] : [])]);
      const frame = await SOURCES[entry.type]({ ...size, entry, name: spec.device, signal });
      if (frame.length === 0) throw new Error("The frame is empty.");
      return new Uint8Array(frame);
    },
    close: async () => undefined,
  };
}
