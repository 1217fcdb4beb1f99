export { concurrent, groupChat, handoff, magentic, sequential } from "#actors/patterns";
export type {
  ConcurrentOptions,
  Conversation,
  GroupChatOptions,
  HandoffOptions,
  MagenticOptions,
  PatternOptions,
} from "#actors/patterns";
export { callModel, embed, systemCredentials } from "#models";
export type {
  Answer,
  ChatMessage,
  ContentPart,
  CredentialResolver,
  EmbeddingReply,
  EmbeddingRequest,
  ModelReply,
  ModelRequest,
  ModelUsage,
  Price,
  Prices,
  Prompt,
  Provider,
  ProviderCall,
  ProviderSettings,
  SanitizerKind,
  SanitizerOptions,
  SanitizerRule,
  TokenEvent,
  ToolCall,
} from "#models";
