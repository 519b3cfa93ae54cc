"""Chats with a language model, as JSON or JSON Lines: OpenAI's and Anthropic's messages, and ShareGPT's."""

from typing import Any

from emocause.data.corpus import Conversation
from emocause.data.readers import turns
from emocause.data.readers.source import Faults, Source, clean
from emocause.data.readers.turns import Turn

_LISTS = ("messages", "conversations", "conversation")
_NOT_SPOKEN = {"system", "developer", "tool", "function", "function_call", "observation", "ipython"}
_TEXT_PARTS = {"text", "input_text", "output_text"}
_MESSAGE_KEYS = {"role", "content", "name", "tool_calls", "tool_call_id", "function_call", "refusal", "weight", "type"}
_MESSAGE_KEYS |= {"timestamp", "created_at", "model"}


def recognises(source: Source) -> bool:
    chats = _chats(source)
    return any(_is_chat(_messages(chat)) for _, chat in chats[:10])


def read(source: Source) -> list[Conversation]:
    faults, groups = Faults(source), []
    unspoken = 0
    for place, chat in _chats(source):
        with faults.at(place):
            messages = _messages(chat)
            if not isinstance(messages, list) or (messages and not _is_chat(messages)):
                raise ValueError('expected {"messages": [{"role": "user", "content": "Hello."}]}.')
            spoken = [message for message in messages if _role(message).lower() not in _NOT_SPOKEN]
            unspoken += len(messages) - len(spoken)
            groups.append([Turn(place, clean(m.get("name")) or _role(m), _texts(m)) for m in spoken])
    faults.check()
    if unspoken:
        source.notes.append(f"left out system and tool messages ({unspoken:,})")
    return turns.conversations(source, groups)


def _chats(source: Source) -> list[tuple[str, Any]]:
    items = source.items
    # Messages with further keys, such as a conversation's id or an emotion, are the rows of a table.
    if items and all(isinstance(item, dict) and "role" in item and item.keys() <= _MESSAGE_KEYS for _, item in items):
        return [("", {"messages": [item for _, item in items]})]
    return items


def _messages(chat: Any) -> Any:
    if isinstance(chat, dict):
        return next((chat[key] for key in _LISTS if key in chat), None)
    return chat


def _is_chat(messages: Any) -> bool:
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        return False
    keys = {key for message in messages for key in message}
    is_labelled = "emotion" in keys  # and so a table
    return not is_labelled and ({"role", "content"} <= keys or {"from", "value"} <= keys)


def _role(message: dict[str, Any]) -> str:
    return clean(message.get("role", message.get("from")))


def _texts(message: dict[str, Any]) -> list[str]:
    """Content is a string, or a list of parts, some of which are pictures, sound or calls of tools."""
    content = message.get("content", message.get("value")) or message.get("refusal")
    texts = []
    for part in content if isinstance(content, list) else [content]:
        if not isinstance(part, dict):
            texts.append(clean(part))
        elif clean(part.get("type", "text")) in _TEXT_PARTS:
            if "text" not in part:
                raise ValueError('a part of its content has no "text". Write {"type": "text", "text": "Hello."}.')
            texts.append(clean(part["text"]))
    return texts
