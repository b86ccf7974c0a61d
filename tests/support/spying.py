def count_calls(monkeypatch, owner, name):
    """A list that gains the arguments of each call to the method, from any thread."""
    calls, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(arguments) or method(*arguments))
    return calls
