import pytest

from query_runtime.ask.model.language_model import Completion


class Scripted:
    """A model that gives these replies in turn, and keeps all that it was shown."""

    name = "scripted"

    def __init__(self, *replies):
        self.replies, self.prompts = list(replies), []

    def complete(self, instructions, turns, deadline, *, varied=False):
        self.prompts.append("\n".join([instructions, *turns]))
        reply = self.replies.pop(0)
        if isinstance(reply, Exception):
            raise reply
        return Completion(reply, 100)


@pytest.fixture
def ask(built):
    """Ask with a scripted model. Return the answer, and the prompts."""

    def with_replies(question, *replies, user="support-t1", **options):
        model = Scripted(*replies)
        answer = built.ask(question, user=user, model=model, **options)
        assert model.replies == []
        return answer, model.prompts

    return with_replies
