"""What people type in a cell, as the value of a field. Nothing is guessed: a cell with two readings is refused."""

import re
from decimal import Decimal

from moorage.families.fleet.amounts import amount_faults
from moorage.families.sheets import Refused
from moorage.kube.labels import is_label_key, is_label_value
from moorage.kube.quantities import NANO, exact_nanos, spell_millis

_NUMBER = r"([0-9]+(\.[0-9]*)?|\.[0-9]+)"
_QUANTITY = re.compile(rf"\+?{_NUMBER}(?P<unit>[KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{{1,3}})?")
_BYTES = re.compile(rf"(?P<number>{_NUMBER})\s*(?P<prefix>[MGTP])(?P<binary>i?)B?", re.IGNORECASE)
_THOUSANDS_OR_FRACTION = re.compile(r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}")
_ROUNDED_FOR_DISPLAY = re.compile(r"[0-9]\.[0-9]+E\+[0-9]+")
_LONGEST_NUMBER = 64
_EXACT_IN_JSON = 2**53
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def amount(cell: str) -> int | str:
    _refuse_ambiguous(cell)
    if not (found := _QUANTITY.fullmatch(cell)):
        raise Refused(f"is not a quantity; {_what_to_write(cell)}")
    if too_large := list(amount_faults("", {"it": cell})):
        raise Refused(too_large[0].message.removeprefix(f"{cell} "))
    number = None if found["unit"] else Decimal(cell)
    return int(number) if number is not None and number == int(number) and number < _EXACT_IN_JSON else cell


def cpu(cell: str) -> int | str:
    value = amount(cell)
    if isinstance(value, str) and re.fullmatch(_NUMBER, value):
        millis, rest = divmod(exact_nanos(value), NANO // 1000)
        return value if rest else spell_millis(millis)
    return value


def memory(cell: str) -> int | str:
    value = amount(cell)
    if 0 < exact_nanos(value) < 2**20 * NANO:
        number = cell.rstrip("numkKi")
        raise Refused(f"is less than 1Mi, as memory is counted in bytes; give the unit, as in {number}Gi or {number}Mi")
    return value


def whole_number(cell: str) -> int:
    _refuse_ambiguous(cell)
    if not re.fullmatch(r"[-+]?[0-9]+(\.0*)?", cell):
        raise Refused("is not a whole number")
    return int(Decimal(cell))


def flag(cell: str) -> bool:
    if cell.lower() not in _FLAGS:
        raise Refused("is neither true nor false; write one of those, or yes or no")
    return _FLAGS[cell.lower()]


def label_key(cell: str) -> str:
    if not is_label_key(cell):
        raise Refused("is not a label's key, such as region or topology.kubernetes.io/region")
    return cell


def label_value(cell: str) -> str:
    if not is_label_value(cell):
        raise Refused(
            "is not a label's value: at most 63 letters, digits, '-', '_' or '.', with none of those three at an end"
        )
    return cell


def name(cell: str) -> str:
    """Another object's name. The schema takes any text here, even one that no object could have."""
    if not is_label_key(f"{cell}/a"):  # a key's prefix has the syntax of a name
        raise Refused("is not a name: at most 253 lower-case letters, digits, '-' or '.'")
    return cell


def names(cell: str) -> list[str]:
    found = cell.replace(",", " ").split()
    for it in found or [cell]:
        try:
            name(it)
        except Refused as error:
            raise Refused(f'has "{it}", which {error}' if len(found) > 1 else str(error)) from None
    return found


def _refuse_ambiguous(cell: str) -> None:
    if len(cell) > _LONGEST_NUMBER:
        raise Refused(f"is longer than {_LONGEST_NUMBER} characters")
    if re.fullmatch(r"[-+]?[0-9][0-9.]*,[0-9.,]*[0-9][A-Za-z]{0,2}", cell):
        raise Refused("has a comma, which may part thousands or start a fraction; write 1500 or 1.5")
    if _THOUSANDS_OR_FRACTION.fullmatch(cell):
        fraction = cell.removesuffix("0") if cell.endswith("0") else f"{cell}0"
        raise Refused(
            f"has a point that may part thousands or start a fraction; write {cell.replace('.', '')} or {fraction}"
        )
    if _ROUNDED_FOR_DISPLAY.fullmatch(cell):
        raise Refused("is how a spreadsheet rounds a long number; write all its digits, or use a unit such as Gi")


def _what_to_write(cell: str) -> str:
    if not (found := _BYTES.fullmatch(cell)):
        return "write a number that is not negative, such as 4, 0.5, 500m or 16Gi"
    if found["prefix"] == "m" and cell.endswith("m"):
        return f"write {found['number']}m"
    decimal = found["number"] + found["prefix"].upper()
    return (
        f"write {decimal}i"
        if found["binary"]
        else f"write {decimal}i for powers of 1024, or {decimal} for powers of 1000"
    )
