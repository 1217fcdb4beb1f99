export {
  adc,
  camera,
  dac,
  gpioEdges,
  gpioIn,
  gpioOut,
  pwm,
  serialLines,
  serialRead,
  serialWrite,
} from "#actors/hardware";
export type {
  DeviceManifest,
  DeviceOptions,
  DeviceTriggerOptions,
  GpioEdgesOptions,
  LineChange,
  LineStatus,
  LineValue,
  OutputCommand,
  OutputOptions,
  PinChange as PinEdge,
  SerialReadOptions,
  SerialWriteOptions,
} from "#actors/hardware";
export { mqttMessages, mqttPublish } from "#actors/mqtt";
export type { MqttBroker, MqttMessage, MqttMessagesOptions, MqttPublishOptions, MqttReceipt } from "#actors/mqtt";
export { loadDevices } from "./manifest-file.ts";
export type { NodeDevices, WatchDevicesOptions } from "./remote.ts";
