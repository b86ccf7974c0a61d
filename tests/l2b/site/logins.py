import secrets

from django.contrib.auth.hashers import PBKDF2PasswordHasher


def give_a_real_password(user):
    """A real site does not know the tests' quick hasher."""
    password, hasher = secrets.token_hex(), PBKDF2PasswordHasher()
    user.password = hasher.encode(password, hasher.salt(), iterations=1)
    user.save()
    return password
