// Stand-ins for a board's hardware, on which the real drivers run, and a real MQTT broker.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { connect } from "node:net";
import { delimiter, dirname, join } from "node:path";
import mqtt from "mqtt";
import { expect, onTestFinished, vi } from "vitest";
import { freePort } from "../../scripts/nats-server.mjs";
import { ensureProgram } from "../../scripts/programs.mjs";
import { ROOT, start } from "./processes.ts";
import { temporaryFolder } from "./stores.ts";

/** A folder of small files, by their paths in it. `read` gives nothing for one that is absent. */
export function sysfs(files = {}) {
  const path = temporaryFolder();
  const write = (name, value, options = {}) => {
    fs.mkdirSync(dirname(join(path, name)), { recursive: true });
    fs.writeFileSync(join(path, name), `${value}\n`, options);
  };
  for (const [name, value] of Object.entries(files)) write(name, value);
  const read = (name) =>
    fs.existsSync(join(path, name)) ? fs.readFileSync(join(path, name), "utf8").trim() : undefined;
  return { path, read, write, remove: (name) => fs.rmSync(join(path, name), { recursive: true }) };
}

export const pwmChip = (channel = 0) =>
  sysfs(
    Object.fromEntries(
      ["export", "unexport", ...["period", "duty_cycle", "enable"].map((name) => `pwm${channel}/${name}`)].map(
        (name) => [name, ""],
      ),
    ),
  );

/**
 * `/sys/class/gpio` with one chip, `gpiochip0`, whose lines begin at 512. In a child process that is given `env`, onoff
 * itself works on it. `writers()` lists the ids of the processes that have opened a line.
 */
export function sysfsGpio(lines) {
  const files = {
    export: "",
    unexport: "",
    "gpiochip512/base": 512,
    "gpiochip512/ngpio": 54,
    "gpiochip512/device/gpiochip0/dev": "",
  };
  for (const line of lines) {
    for (const name of ["value", "direction", "edge", "active_low"]) files[`gpio${512 + line}/${name}`] = 0;
  }
  const root = sysfs(files);
  return {
    ...root,
    env: { NODE_OPTIONS: `--require "${ROOT}test/support/redirect-gpio.cjs"`, GPIO_ROOT: root.path },
    level: (line) => root.read(`gpio${512 + line}/value`),
    setLevel: (line, value) => root.write(`gpio${512 + line}/value`, value, { flag: "r+" }),
    writers: () => [...new Set(root.read("writers")?.split("\n").map(Number))],
  };
}

/**
 * Stand-ins for libgpiod's tools, of version 1 or 2, since plain files can raise no edge. As the real ones do, they
 * refuse the other version's options, and a line that another holds. They come first on this process's PATH.
 */
export function gpiodTools(version = 1) {
  const folder = sysfs({ version });
  const script = fs.readFileSync(`${ROOT}test/support/gpiod.sh`, "utf8");
  for (const tool of ["gpioget", "gpioset", "gpiomon", "gpioinfo"]) folder.write(tool, script, { mode: 0o755 });
  vi.stubEnv("PATH", `${folder.path}${delimiter}${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());

  const holder = (line) => Number(folder.read(`holder-${line}`));
  const code = (level) => (level ? "1" : version === 1 ? "0" : "2");
  return {
    /** The chip's name is new each time, so that tests side by side do not contend for its lines. */
    chip: `gpiochip${process.pid}${Math.floor(Math.random() * 1e6)}`,
    level: (line) => folder.read(`level-${line}`),
    setLevel: (line, level) => folder.write(`level-${line}`, Number(level)),
    calls: () => folder.read("calls")?.split("\n") ?? [],
    holder,
    slowDown: () => folder.write("slow", ""),
    isHeld: (line) =>
      execFileSync("sh", ["-c", `flock turn flock -n lock-${line} true || echo held`], { cwd: folder.path }).length > 0,
    /** Raises an edge to each of these levels, once gpiomon listens. */
    async raise(line, ...levels) {
      const all = levels.flat();
      const pipe = join(folder.path, `edges-${line}`);
      await expect.poll(() => fs.existsSync(pipe)).toBe(true);
      folder.write(`level-${line}`, Number(all.at(-1)));
      await fs.promises.writeFile(pipe, all.map((level) => `${code(level)}\n`).join(""));
    },
  };
}

/**
 * A pseudo-terminal at `path`, made by socat, with the test at its far end. It can be unplugged and plugged in again.
 * `onData` hears the bytes that are written to it.
 */
export async function serialPort(onData = () => undefined) {
  const path = join(temporaryFolder(), "ttyUSB0");
  let [socat, received] = [undefined, Buffer.alloc(0)];
  async function plug() {
    socat = spawn(ensureProgram("socat"), [`pty,raw,echo=0,link=${path}`, "stdio"]);
    socat.stdout.on("data", (bytes) => (received = Buffer.concat([received, bytes]))).on("data", onData);
    socat.stdin.on("error", () => undefined);
    await expect.poll(() => fs.existsSync(path)).toBe(true);
  }
  const unplug = async () => void (socat.kill() && (await once(socat, "close")));
  await plug();
  onTestFinished(() => void socat.kill("SIGKILL"));
  return {
    path,
    plug,
    unplug,
    received: () => received.toString(),
    send: (data) => new Promise((done) => socat.stdin.write(data, done)),
  };
}

/** Mosquitto on loopback. It keeps its sessions when it is stopped and started. */
export async function mosquitto({ users = undefined, tls = false } = {}) {
  const folder = sysfs();
  const file = (name) => join(folder.path, name);
  const port = await freePort();
  const config = [
    `listener ${port} 127.0.0.1`,
    "user root",
    "log_type all",
    "persistence true",
    `persistence_location ${folder.path}/`,
  ];
  config.push("set_tcp_nodelay true", users ? `password_file ${file("passwords")}` : "allow_anonymous true");
  if (users) {
    folder.write(
      "passwords",
      Object.entries(users)
        .map((pair) => pair.join(":"))
        .join("\n"),
      { mode: 0o600 },
    );
    execFileSync("mosquitto_passwd", ["-U", file("passwords")]);
  }
  if (tls) {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", file("key.pem")];
    const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"];
    execFileSync("openssl", ["req", "-x509", ...key, ...subject, "-out", file("cert.pem")], { stdio: "ignore" });
    config.push(`certfile ${file("cert.pem")}`, `keyfile ${file("key.pem")}`);
  }
  folder.write("mosquitto.conf", config.join("\n"));

  let server;
  const broker = {
    port,
    url: `${tls ? "mqtts" : "mqtt"}://127.0.0.1:${port}`,
    ca: file("cert.pem"),
    log: () => server.output.stderr,
    async start() {
      server = start(ensureProgram("mosquitto"), ["-c", file("mosquitto.conf")]);
      await server.printed(/running/);
      // It says so a moment before its main loop begins, and forgets a SIGTERM that comes in between.
      const probe = connect(port, "127.0.0.1").on("error", () => undefined);
      await server.printed(/New connection/);
      probe.destroy();
    },
    stop: (signal = "SIGTERM") => server.kill(signal),
    /** Another client, with a lasting session. `messages` has `{ topic, text, qos, retain }` for all under `filter`. */
    async client(filter = undefined, options = {}) {
      const ca = tls ? fs.readFileSync(broker.ca) : undefined;
      const clientId = `observer${Math.random()}`;
      const client = await mqtt.connectAsync(broker.url, {
        clientId,
        clean: false,
        reconnectPeriod: 50,
        ca,
        ...options,
      });
      onTestFinished(() => client.endAsync(true));
      const messages = [];
      client.on("error", () => undefined);
      client.on("message", (topic, payload, { qos, retain }) =>
        messages.push({ topic, text: payload.toString(), qos, retain }),
      );
      if (filter) await client.subscribeAsync(filter, { qos: 2 });
      return {
        messages,
        texts: () => messages.map(({ text }) => text),
        publish: (topic, payload, more = {}) => client.publishAsync(topic, payload, { qos: 1, ...more }),
      };
    },
  };
  await broker.start();
  return broker;
}
