"""WhatsApp's exported and copied chats, from Android and iOS, in any locale. The order of a date is never needed."""

import re

from emocause.data.corpus import Conversation
from emocause.data.readers import turns
from emocause.data.readers.source import Source, visible
from emocause.data.readers.turns import Turn

_STAMP = re.compile(r"\[([^\[\]]{8,50})\] ?|(\d.{8,48}?) [-–] |(\d[\d./, -]{6,12}[\d:.]{7,8}(?: [AP]M)?): ")
_DATE = re.compile(r"\d{1,4}([./-]) ?\d{1,2}\1 ?\d{1,4}|\d{1,2}/\d{1,2}")
_CLOCK = re.compile(r"\d[:.h]\d\d")
_SENDER = re.compile(r"(?:~ ?)?([^:]{1,80}): ?(.*)")
_QUOTATION_MARK = re.compile('["“”„«»]')
_GROUP_NOTICE = re.compile(r" (?:changed (?:the|this|their)|created (?:the )?group|pinned a) ")
_MARK = "\u200e"  # iOS puts it before whatever the app wrote
_PLACEHOLDER = re.compile(
    r"<[^<>]{5,200}>|\S.{0,200}\.\w{2,5} \([^\W\d]+ [^\W\d]+\)|null|\w+: https://maps\.google\.com/\S+"
    r"|(?:audio|sticker|contact card|video note|.*document) omitted|live location shared"
    r"|missed (?:group )?(?:voice|video) call(?:[,.] tap to call back)?|(?:voice|video) call[,.] (?:\d+ \w+|no answer)"
    r"|verpasster (?:sprach|video)anruf|(?:video)?llamada (?:de voz )?perdida|appel (?:vocal|vidéo) manqué"
    r"|(?:chamada|ligação) de (?:voz|vídeo) perdida|(?:video)?chiamata (?:vocale )?persa|gemiste (?:spraak|video)oproep"
    r"|waiting for this message.*|messages and calls are end-to-end encrypted.*"
    r"|(?:this message was deleted|you deleted this message|se eliminó este mensaje|eliminaste este mensaje"
    r"|diese nachricht wurde gelöscht|du hast diese nachricht gelöscht|ce message a été supprimé"
    r"|vous avez supprimé ce message|(?:esta )?mensagem (?:foi )?apagada|você apagou esta mensagem"
    r"|questo messaggio è stato eliminato|hai eliminato questo messaggio|dit bericht is verwijderd"
    r"|(?:u hebt|je hebt) dit bericht verwijderd)\.?",
    re.IGNORECASE,
)
_ADDED = re.compile(r"<[^\W\d][^<>]{0,30} [^<>]{1,80}>$|\b(?:image|video|GIF) omitted$")  # to a message or a caption
_ABOUT_SENDER = re.compile(
    r"\0 (?:left|is a contact|created (?:this |the )?group.*|changed (?:the (?:group|subject)|this group|their phone).*"
    r"|joined using .* link)\.?|\S+(?: \S+){0,3} (?:added|removed) \0|Your security code with \0 changed.*"
)
_TITLE_LINES = 10


def recognises(source: Source) -> bool:
    """One dated line above a transcript does not make it a chat, and neither does a log with no senders."""
    filled = [line for line in source.lines if line]
    if all(_after_stamp(line) is None for line in filled[:_TITLE_LINES]):
        return False
    stamped = [rest for line in filled if (rest := _after_stamp(line)) is not None]
    sent = sum(bool(_SENDER.fullmatch(rest)) and not rest.startswith("<") for rest in stamped)
    return 20 * sent >= len(stamped) and (sent > 1 or len(filled) <= len(stamped) + 2)


def read(source: Source) -> list[Conversation]:
    messages: list[Turn] = []
    notices = 0
    current: Turn | None = None
    for number, (line, marked) in enumerate(zip(source.lines, source.text().split("\n")), 1):
        rest = _after_stamp(line)
        if rest is None:
            if current:
                current.parts.append(_written(line, marked))
            continue
        sent = _SENDER.fullmatch(rest)
        current = None
        if sent and not _is_notice(sent[1], sent[2], marked):
            current = Turn(f"line {number}", sent[1], [_written(sent[2], marked)])
            messages.append(current)
        else:
            notices += 1
    if notices := notices + sum(not message.text.strip() for message in messages):
        source.notes.append(f"left out notices, attachments and deleted messages ({notices:,})")
    return turns.conversations(source, [messages])


def _after_stamp(line: str) -> str | None:
    """The rest of a line that starts with a date and a time."""
    found = _STAMP.match(line)
    if not found:
        return None
    stamp = found[1] or found[2] or found[3]
    rest_of_stamp, dates = _DATE.subn("", stamp, 1)
    words = re.findall(r"[^\W\d]+", rest_of_stamp)  # such as "p. m." or "in the evening"
    return line[found.end() :] if dates and _CLOCK.search(rest_of_stamp) and len(words) <= 4 else None


def _after_mark(marked: str) -> str:
    return visible(marked.rpartition(_MARK)[2]).strip() if _MARK in marked.lstrip(_MARK) else ""


def _is_notice(sender: str, text: str, marked: str) -> bool:
    """On Android, a notice has a colon only inside what it quotes. On iOS it has a sender, and then a mark."""
    if _GROUP_NOTICE.search(sender) or len(_QUOTATION_MARK.findall(sender)) % 2:
        return True
    if text == "POLL:" or text.startswith("EVENT: "):
        return True
    if marked.startswith("[") and _ABOUT_SENDER.fullmatch(text.replace(sender, "\0")):  # editors drop the marks
        return True
    after_sender = marked.partition(f": {_MARK}")[2]
    is_document = marked.startswith(_MARK) and re.match(rf".{{1,200}}\.\w{{2,5}} (?:• |{_MARK})", marked)
    return bool(is_document or (after_sender and visible(after_sender).strip() == text.strip()))


def _written(text: str, marked: str) -> str:
    """A line less what the app added at its end, such as "image omitted" or "<This message was edited>"."""
    added = _after_mark(marked)
    if added and (marked.startswith(_MARK) or _PLACEHOLDER.fullmatch(added)):
        text = text.removesuffix(added)
    text = text.strip()
    return "" if _PLACEHOLDER.fullmatch(text) else _ADDED.sub("", text)
