"""Everything that an Innkeep plugin imports.

What is public, and so will keep working, is the `__all__` of this module and of those in `PUBLIC_MODULES`.
"""

from . import events, settings
from .approvals import Answer, Approval, Approver, Receipt
from .behind import WriteBehind
from .bot import Bot, PluginState
from .chat import Ability, Asker, Attachment, Member, Message, Place, PlaceKind, Role, Server
from .children import child_env
from .clock import Clock
from .errors import Fatal, Gone, Problem
from .hooks import API, Check, Proposal, Review, guard, hookimpl, hookspec, time_limit
from .ids import Id, bare_id, full_id, new_id, surface_of
from .jobs import Job, JobHandler
from .models import Media
from .output import Button, Card, Delivered, File, Poll, Post, Select, Source
from .rules import MEMBERS, OWNER, READ_ONLY, Arguments, Case, Ceiling, Effect, Who, permission
from .settings import Setting
from .signatures import ChannelArg, MemberArg, RoleArg
from .storage import Copy, Sql, Store, Subject, postgres_indexes
from .surfaces import NOT_VISIBLE, Surface
from .tools import Call, Command, Result, Tool, tool
from .turns import Context, Outcome, Request, Turn, Verdict

PUBLIC_MODULES = ("cli", "events", "models", "net", "services", "settings", "testing", "text", "turns", "web")

__all__ = [
    "API",
    "MEMBERS",
    "NOT_VISIBLE",
    "OWNER",
    "READ_ONLY",
    "Ability",
    "Answer",
    "Approval",
    "Approver",
    "Arguments",
    "Asker",
    "Attachment",
    "Bot",
    "Button",
    "Call",
    "Card",
    "Case",
    "Ceiling",
    "ChannelArg",
    "Check",
    "Clock",
    "Command",
    "Context",
    "Copy",
    "Delivered",
    "Effect",
    "Fatal",
    "File",
    "Gone",
    "Id",
    "Job",
    "JobHandler",
    "Media",
    "Member",
    "MemberArg",
    "Message",
    "Outcome",
    "Place",
    "PlaceKind",
    "PluginState",
    "Poll",
    "Post",
    "Problem",
    "Proposal",
    "Receipt",
    "Request",
    "Result",
    "Review",
    "Role",
    "RoleArg",
    "Select",
    "Server",
    "Setting",
    "Source",
    "Sql",
    "Store",
    "Subject",
    "Surface",
    "Tool",
    "Turn",
    "Verdict",
    "Who",
    "WriteBehind",
    "bare_id",
    "child_env",
    "events",
    "full_id",
    "guard",
    "hookimpl",
    "hookspec",
    "new_id",
    "permission",
    "postgres_indexes",
    "settings",
    "surface_of",
    "time_limit",
    "tool",
]
