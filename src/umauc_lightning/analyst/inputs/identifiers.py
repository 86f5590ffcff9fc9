"""Columns that say who a row is: names, contact details and record numbers.

Headers help, but may be in any language or say nothing, so the cells are judged too.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import reduce

import numpy as np
import pandas as pd

from umauc_lightning.analyst.inputs.screening import predictability
from umauc_lightning.model.people import People
from umauc_lightning.tables.columns import is_prose
from umauc_lightning.tables.numbers import date_share, is_readable
from umauc_lightning.tables.text import NO_NUMBER, as_text, fold_distinct, word_list, words

_SUBJECTS = words("patient person respondent participant paciente")
_NUMBERED = _SUBJECTS | words("subject chart record")
_SOMEONE = _SUBJECTS | words(
    """customer client member student pupil employee user voter applicant mother father parent spouse guardian child
    doctor physician gp nurse teacher driver caller author agent owner cliente kunde"""
)
_OF_SOMEONE = _SOMEONE | words(
    """pat pt subject subj household hh family contact record case chart medical account card passport license licence
    insurance policy national social security nhs full first last middle given maiden completo complet"""
)
_FILLERS = words("of de du del home work")
_NAME = words(
    """name alias nom prenom nombre apellido apellidos nome cognome sobrenome naam navn namn imie nazwisko
    имя фамилия фио 姓名 氏名 名前 이름 성명 الاسم"""
)
_CONTACT = words(
    """phone telephone tel mobile handy fax email mail address street telefon telefono telefone adresse anschrift
    strasse direccion endereco indirizzo adres телефон адрес 电话 地址 電話番号 住所 전화번호 주소 mrn ssn dni cpf nino
    iban uuid guid pid hhid patid subjid usubjid caseid patientid personid userid"""
)
_ID = words("id key index no nr num number nummer numero номер 编号 番号 unnamed")
# Many-levelled traits and large amounts, whose cells can look like names or record numbers.
_TRAITS = words(
    """occupation occ job title role profession position industry sector soc isco naics route line origin destination
    diagnosis icd procedure drug product item brand model make vehicle car breed species course major department school
    zip postcode clinic company employer team station neighborhood neighbourhood area city town country language
    county state province region district ward place site store shop branch hospital facility plan program programme
    service test event campaign channel class group day month common scientific condition disease medication
    medicine treatment manufacturer mfr vendor supplier firm bank org organisation organization agency college
    university airport airline carrier party
    category type income salary wage earnings price cost amount value balance revenue sales turnover assets loan total
    count population time timestamp date"""
)
_AGE = words("age dob birth birthdate birthday born alter geburtsdatum edad idade eta leeftijd wiek возраст 年龄 年齢")
_SEX = words("sex gender geschlecht sexo sexe sesso geslacht plec пол 性别 性別")

_ADDRESS_ON_THE_NET = r"\S+@\S+\.\S+|(https?://|www\.)\S+|\d{1,3}(\.\d{1,3}){3}|@\w+"
_FRACTION = r"[-+]?(\d*|\d{1,3}([ ,.']\d{3})+)[.,](\d{1,2}|\d{4,})|[-+]?\d*[.,]\d+([eE][-+]?\d+)?"
_STREET = re.compile(
    r"\b(st|street|rd|road|ave?|avenue|lane|ln|drive|way|blvd|rue|calle|avenida|rua|via|ul|ул|улица|jalan)\b"
    r"|(stra(ss|ß)e|str|weg|gasse|straat|gatan|vej)\b|[路街号號丁町区區로길]"
)
_MOST_ROWS, _MOST_CELLS = 20_000, 300
_FEW, _SEVERAL, _MANY = 5, 20, 100  # Distinct values.
_SHORTEST_RECORD_NUMBER = 6  # Digits.
_WIDEST_COUNTER = 3  # Whole numbers that span under this many times their count are a counter with gaps.
_FIXES = 0.8  # Cohen's κ.

# Common given names and surnames of many languages, without those that are also trades or usual words.
_COMMON = words(
    """james john robert michael william david richard joseph thomas charles daniel matthew anthony paul steven andrew
    peter george edward oliver jack harry henry noah liam ben tom sam bob alex mary patricia jennifer linda elizabeth
    barbara susan jessica sarah karen nancy lisa emily emma olivia sophia alice anna ann anne jane laura julia helen
    christopher kenneth joshua kevin brian timothy ronald jason jeffrey ryan jacob gary nicholas eric jonathan stephen
    larry justin scott brandon benjamin samuel gregory alexander patrick dennis jerry tyler aaron adam nathan kyle ethan
    margaret betty sandra ashley kimberly donna michelle amanda melissa deborah stephanie rebecca sharon cynthia amy
    kathleen angela brenda pamela nicole samantha katherine christine rachel janet catherine heather diane julie megan
    hannah carol eva clara nina sara maria ana jose juan luis carlos jorge pedro miguel antonio manuel francisco javier
    diego carmen lucia sofia isabel elena marta joao paulo jean pierre michel jacques louis marie sophie camille hans
    klaus jurgen stefan andreas lukas ursula monika giuseppe giovanni marco luca giulia francesca jan piotr katarzyna
    lars erik ingrid ivan sergei dmitri olga natalia mehmet mustafa ayse mohammed muhammad mohamed ahmed ali omar hassan
    fatima aisha amina raj rahul amit priya wei ming hiroshi yuki kwame johnson williams jones davis wilson anderson
    smith taylor moore clark allen wright nelson campbell mitchell roberts phillips edwards collins stewart morris
    rogers morgan peterson bailey kelly howard richardson watson bennett hughes myers sullivan ramirez torres flores
    jackson harris thompson robinson lewis evans murphy garcia rodriguez martinez hernandez lopez gonzalez perez sanchez
    fernandez silva santos oliveira martin bernard dubois muller schmidt weber meyer rossi russo nowak kowalski novak
    jansen hansen andersson ivanov yilmaz khan singh kumar patel sharma wang li zhang liu chen yang huang kim lee nguyen
    tran sato suzuki tanaka okafor cohen иван александр сергей дмитрий андрей алексей владимир анна мария елена ольга
    наталья татьяна ирина иванов иванова петров петрова смирнов смирнова кузнецов попов محمد أحمد علي حسن عمر خالد فاطمة
    مريم سارة עלי כהן לוי דוד שרה γιώργος μαρία νίκος कुमार सिंह शर्मा"""
)
# Chinese, Korean and Japanese names start with the surname, and have no space.
_EAST_ASIAN = re.compile(
    r"([王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫马朱胡郭何林罗高郑梁谢宋唐김이박최정강조윤장임한오서신]"
    r"|佐藤|鈴木|田中|伊藤|渡辺|山本|中村|小林|加藤|吉田|山田|佐々木|山口|松本|井上|木村|清水) ?\w{1,3}"
)
_KNOWN, _KNOWN_OF_WORDS = 0.25, 0.1
_FEWEST_BY_SHAPE, _COMMONEST_WORD, _SHORTEST_MEAN_WORD = 30, 0.2, 3.5


def find_identifiers(
    cells: pd.DataFrame, group: np.ndarray, id_column: str | None, declared: Collection[str], included: Collection[str]
) -> tuple[dict[str, str], People]:
    """By name, the reason to leave each out; and the people that they tell apart.

    Columns that were ``declared`` amounts or text are none, and those ``included`` do not stand for people.
    """
    sample = cells.iloc[np.sort(np.random.default_rng(0).permutation(len(cells))[:_MOST_ROWS])]
    texts = {name: _filled(sample[name]) for name in cells.columns if _may_identify(sample[name])}
    texts = {name: text for name, text in texts.items() if name not in declared and text.nunique() >= _FEW}
    found = {name: kind for name, text in texts.items() if (kind := _kind_of_identifier(text.dropna(), name))}
    many = [name for name, text in texts.items() if text.nunique() >= _SEVERAL and name not in included]
    keys = {name for name in many if name in found} | _fixing_age_and_sex(sample, many) | ({id_column} - {None})
    repeating = [key for name in keys if (key := _key(cells[name])).max() + 1 < len(cells)]
    people = People(repeating, _lookalikes(cells, group))
    found |= {name: "an id" for name in many if name not in found and _numbers_the_people(cells[name], people)}
    return {name: f"it looks like {kind}" for name, kind in found.items()}, people


def names_people(header: str) -> bool:
    """As ``patient`` and ``customer_id`` do."""
    return bool(said := words(header) - _ID - _NAME) and said <= _SOMEONE


def _may_identify(column: pd.Series) -> bool:
    """A quick test, which spares wide tables of measurements the rest."""
    if column.dtype.kind in "bmM":
        return False
    return not as_text(column.dropna().iloc[:_SEVERAL]).str.fullmatch(r"-?\d*\.\d*[1-9]\d*").any()


def _filled(column: pd.Series) -> pd.Series:
    text = as_text(column).str.removesuffix(".0")
    return text.mask(text.str.lower().isin(NO_NUMBER))


def _key(column: pd.Series) -> np.ndarray:
    """(N,) codes. Each empty cell is somebody else."""
    codes, levels, _ = fold_distinct(column)
    is_empty = np.isin(levels, list(NO_NUMBER))[codes]
    return pd.factorize(np.where(is_empty, -1 - np.arange(len(codes)), codes))[0]


def _kind_of_identifier(text: pd.Series, name: str) -> str | None:
    """From a column's filled cells."""
    distinct, header = text.unique(), word_list(name)
    count, may_be_trait = len(distinct), not _TRAITS.isdisjoint(header)
    cells, is_unique = pd.Series(distinct[:: -(-count // _MOST_CELLS)]), count > 0.9 * len(text)
    if all(cell.isdigit() and len(cell) < _SHORTEST_RECORD_NUMBER for cell in cells):
        return _kind_by_header(header, True, is_unique) if count >= _SEVERAL else None
    if not may_be_trait and cells.str.fullmatch(_ADDRESS_ON_THE_NET).mean() > 0.5:
        return "an email or web address"
    if count < _SEVERAL:
        return "a name" if not may_be_trait and _are_known_names(list(cells)) else None
    if cells.str.fullmatch(_FRACTION).mean() > 0.2 or date_share(cells) > 0.5:
        return None
    is_number = is_readable(cells).mean() > 0.5
    if kind := _kind_by_header(header, is_number, is_unique):
        return kind
    if not may_be_trait and (kind := _kind_by_cells(cells, count, len(text))):
        return kind
    if is_number or count <= len(text) / 2 or is_prose(text, name):
        return None
    hint = f" (if it is free text, pass --text {name!r})" if cells.str.contains(" ").any() else ""
    return f"an id, with a different value in most rows{hint}"


def _kind_by_header(header: list[str], is_number: bool, is_unique: bool) -> str | None:
    said = set(header) - _OF_SOMEONE - _FILLERS
    if not said:
        return "an id" if header and (_NUMBERED if is_number else _SOMEONE).issuperset(header) else None
    is_name = said & _NAME or any(word.endswith("name") for word in said)
    if is_name and not is_number and not any(word.removesuffix("name") in _TRAITS for word in said):
        return "a name"
    if said & _CONTACT and said <= _CONTACT | _ID:
        return "a contact detail or a record number"
    is_someones = said <= _ID and (said != set(header) or "id" in said)
    return "an id" if header[-1] in _ID and (is_unique or is_someones) else None


def _kind_by_cells(cells: pd.Series, count: int, rows: int) -> str | None:
    """From some of the ``count`` distinct cells of so many ``rows``."""
    has_digits = cells.str.contains(r"\d").mean() > 0.5
    if not has_digits:
        return "a name" if _are_known_names(list(cells)) or _are_shaped_like_names(list(cells)) else None
    if _are_record_numbers(cells, count, rows):
        return "a phone or record number"
    return "an address" if _are_addresses(cells) else None


def _are_record_numbers(cells: pd.Series, count: int, rows: int) -> bool:
    digits = cells.str.replace(r"\D", "", regex=True)
    widths = digits.str.len()
    if is_readable(cells).mean() < 0.8:  # MRN-00412, or +44 20 7946 0958; but no range such as 10000-19999.
        is_code = cells.str.fullmatch(r"[^\s:]+|[\d\s()+./x-]+|\S{1,4} [\d -]+") & (widths >= 5)
        return bool(is_code.mean() > 0.8 and digits.str.endswith(("00", "99")).mean() < 0.5)
    # Amounts differ in length, or are round. At six digits, only repeats beyond chance tell numbers from amounts.
    width = widths.median()
    if (widths == width).mean() < 0.97 or digits.str.endswith("0").mean() > 0.5:
        return False
    are_repeated = max(_MANY, rows / 50) <= count < 0.9 * rows
    return bool(width > _SHORTEST_RECORD_NUMBER or (width == _SHORTEST_RECORD_NUMBER and are_repeated))


def _are_addresses(cells: pd.Series) -> bool:
    """A house's number varies apart from its street, where the number of a "Boeing 737" belongs to its words."""
    numbers, rest = cells.str.extract(r"(\d+)")[0], cells.str.replace(r"\d+", "", regex=True)
    if numbers.nunique() < _SEVERAL / 2 or rest.str.split().str.len().median() > 10:
        return False
    is_capitalised = rest.map(lambda cell: np.mean([not word.islower() for word in cell.split() or ["a"]]) > 0.7)
    names_a_street = rest.map(lambda cell: bool(_STREET.search(cell.lower())))
    has_streets = _FEW <= rest.nunique() < 0.7 * len(cells) and rest.str.len().median() >= 8
    return bool(names_a_street.mean() > 0.5 or (has_streets and is_capitalised.mean() > 0.8))


def _columns_of(named: set[str], cells: pd.DataFrame) -> list[str]:
    return [name for name in cells.columns if named & words(name)]


def _lookalikes(cells: pd.DataFrame, group: np.ndarray) -> list[np.ndarray]:
    """Where nothing says who is who, rows of one group, age and sex may still be one person's."""
    ages = [_key(cells[name]) for name in _columns_of(_AGE, cells) if cells[name].nunique() >= _SEVERAL]
    sexes = [_key(cells[name]) for name in _columns_of(_SEX, cells)] if ages else []
    return [reduce(_paired, [group, age, *sexes]) for age in ages]


def _paired(codes: np.ndarray, others: np.ndarray) -> np.ndarray:
    return pd.factorize(codes.astype(np.int64) * (others.max() + 1) + others)[0]


def _fixing_age_and_sex(sample: pd.DataFrame, names: list[str]) -> set[str]:
    """Whatever it is called and however it looks, a column whose repeats agree in these stands for a person."""
    ages, sexes = ([pd.factorize(sample[name])[0] + 1 for name in _columns_of(of, sample)] for of in (_AGE, _SEX))
    fixing = set()
    for name in names if ages else ():
        key, count = _key(sample[name]), _filled(sample[name]).nunique()
        fixed = [age for age in ages if count > 2 * age.max() > _SEVERAL and predictability(age, key) >= _FIXES]
        if fixed and all(predictability(sex, key) >= _FIXES for sex in sexes) and not _AGE & words(name):
            fixing.add(name)
    return fixing


def _numbers_the_people(column: pd.Series, people: People) -> bool:
    """Whether it is a counter: whole numbers with few gaps, and a different one for each person."""
    if not as_text(column.dropna().iloc[:_SEVERAL]).str.fullmatch(r"(\d+(\.0)?)?").all():
        return False
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    distinct, codes = np.unique(values[known := np.isfinite(values)], return_inverse=True)
    if len(distinct) < _SEVERAL or np.ptp(distinct) >= _WIDEST_COUNTER * len(distinct):
        return False
    keys = people.among(known).keys
    return len(distinct) == len(codes) or any(
        len(np.unique(key)) < 1.1 * len(distinct) and predictability(key, codes) >= _FIXES for key in keys
    )


def _are_known_names(cells: Sequence[str]) -> bool:
    """Of distinct cells. Schools and streets are named after people too, but then share a word."""
    parts = [word_list(cell) for cell in cells]
    if np.mean([bool(_EAST_ASIAN.fullmatch(cell)) for cell in cells]) > 0.5:
        return True
    known = sum(len(own) <= 5 and not _COMMON.isdisjoint(own) for own in parts)
    # A single word has one chance to be on the list, and is seldom anything else if it is.
    enough = max(_KNOWN_OF_WORDS * len(parts), 4) if np.median(list(map(len, parts))) == 1 else len(parts)
    unknown = [[word for word in own if word not in _COMMON] for own in parts]
    return bool(known > min(_KNOWN * len(parts), enough)) and not _share_a_word(unknown, 0.5)


def _are_shaped_like_names(cells: Sequence[str]) -> bool:
    """Of distinct cells: nearly all are two to four words of letters, none in lower case, and they share no word."""
    if all(map(str.islower, cells)):  # Their case then says nothing, and longer ones are likelier to be phrases.
        cells = [cell.title() if len(cell.split()) == 2 else cell for cell in cells]
    parts = [cell.replace(",", " ").split() for cell in cells]
    shaped = [
        2 <= len(own) <= 4 and all(word[0] == word[0].upper() and not re.search(r"[\d&/()>→]|^-", word) for word in own)
        for own in parts
    ]
    if len(cells) < _FEWEST_BY_SHAPE or np.mean(shaped) < 0.9:
        return False
    are_initials = np.mean([len(word) for own in parts for word in own]) < _SHORTEST_MEAN_WORD
    return not (are_initials and "".join(cells).isupper()) and not _share_a_word(parts, _COMMONEST_WORD)


def _share_a_word(cells: list[list[str]], share: float) -> bool:
    counts = Counter(word for own in cells for word in set(own))
    return max(counts.values(), default=0) > max(share * len(cells), 2)
