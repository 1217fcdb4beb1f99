export { brokerProblems, type MqttBroker, type Qos, topicProblem } from "./broker.ts";
export type { MqttConnection, MqttSubscription } from "./connection.ts";
export { mqttConnections } from "./connections.ts";
export { type MqttOutbox, mqttOutbox, type MqttReceipt } from "./outbox.ts";
export { isRepeat, noteMessage, type MessageDigest, digestOf, type TopicHistory } from "./retained.ts";
export { mqttMessages, mqttPublish } from "./actors.ts";
export type { MqttMessage, MqttMessagesOptions, MqttPublishOptions } from "./actors.ts";
