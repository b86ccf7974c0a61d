from django.core.management import call_command


def test_no_migration_is_missing():
    call_command("makemigrations", check=True, dry_run=True)


def test_the_system_checks_pass():
    call_command("check", fail_level="WARNING")
