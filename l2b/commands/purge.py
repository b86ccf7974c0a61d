"""Drop the kept results of a route, a carrier or a market. With several, those that fit them all."""

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import OutputWrapper

from l2b import purges


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--route", metavar="PATH", help="As it is listed, such as /search.do.")
    parser.add_argument("--carrier", metavar="CODE", help="Every result that reached it.")
    parser.add_argument("--market", metavar="NAME", help="As the Savings page shows it, such as SGN-HAN.")


def run(options: dict[str, Any], out: OutputWrapper) -> None:
    out.write(purges.purge(options))
