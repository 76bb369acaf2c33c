"""Receipts in the session's file. The model never sees them."""

from collections.abc import Iterator

from msgspec import to_builtins

from pi_core.agent.messages import AgentMessage
from pi_core.agent.receipt import Receipt
from pi_core.ai.messages import SystemMessage, read_as
from pi_core.log.conversation import Conversation
from pi_core.log.entries import CustomEntry, message_of
from pi_core.log.tree import EntryTree

RECEIPT_ENTRY = "pi.receipt"


def store_receipt(conversation: Conversation, receipt: Receipt) -> None:
    conversation.store(RECEIPT_ENTRY, to_builtins(receipt))


def messages_and_receipts(log: EntryTree) -> Iterator[AgentMessage | Receipt]:
    for entry in log.branch():
        item: AgentMessage | Receipt | None = message_of(entry)
        if isinstance(entry, CustomEntry) and entry.custom_type == RECEIPT_ENTRY:
            item = read_as(entry.data, Receipt)
        if item and not isinstance(item, SystemMessage):
            yield item
