"""Whether cells are people's names."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from umauc_lightning.analyst.inputs.headers import header_words, word_set

# Common given names and surnames of many languages, without those that are also trades or usual words.
_COMMON = word_set(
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


def are_known_names(cells: Sequence[str]) -> bool:
    """Of distinct cells. Schools and streets are named after people too, but then share a word."""
    words = [header_words(cell) for cell in cells]
    if np.mean([bool(_EAST_ASIAN.fullmatch(cell)) for cell in cells]) > 0.5:
        return True
    known = sum(len(own) <= 5 and not _COMMON.isdisjoint(own) for own in words)
    # A single word has one chance to be on the list, and is seldom anything else if it is.
    enough = max(_KNOWN_OF_WORDS * len(words), 4) if np.median(list(map(len, words))) == 1 else len(words)
    unknown = [[word for word in own if word not in _COMMON] for own in words]
    return bool(known > min(_KNOWN * len(words), enough)) and not _share_a_word(unknown, 0.5)


def are_shaped_like_names(cells: Sequence[str]) -> bool:
    """Of distinct cells: nearly all are two to four words of letters, none in lower case, and they share no word."""
    if all(map(str.islower, cells)):  # Their case then says nothing, and longer ones are likelier to be phrases.
        cells = [cell.title() if len(cell.split()) == 2 else cell for cell in cells]
    words = [cell.replace(",", " ").split() for cell in cells]
    shaped = [
        2 <= len(own) <= 4 and all(word[0] == word[0].upper() and not re.search(r"[\d&/()>→]|^-", word) for word in own)
        for own in words
    ]
    if len(cells) < _FEWEST_BY_SHAPE or np.mean(shaped) < 0.9:
        return False
    are_initials = np.mean([len(word) for own in words for word in own]) < _SHORTEST_MEAN_WORD
    return not (are_initials and "".join(cells).isupper()) and not _share_a_word(words, _COMMONEST_WORD)


def _share_a_word(cells: list[list[str]], share: float) -> bool:
    counts = Counter(word for words in cells for word in set(words))
    return max(counts.values(), default=0) > max(share * len(cells), 2)
