"""The painters' text encoder. It knows the world's words, and which figure each one describes."""

import re

import torch

from .captions import COUNTS, OPPOSITE, RELATIONS, Caption, Phrase
from .world import BACKGROUNDS, KINDS, PLACES, SIZES, TRAITS

WIDTH = 64
_WHAT = [*COUNTS[1:], *(value for values in TRAITS.values() for value in values)]
_WHERE = [*PLACES, *SIZES]
_WORDS = ["", "what", "where", *KINDS, *BACKGROUNDS, *_WHAT, *_WHERE, *RELATIONS]
_NUMBER = {word: number for number, word in enumerate(_WORDS)}
_PHRASES, _WORDS_IN_A_TOKEN = 2, 8
_DIGITS = {str(number): word for number, word in enumerate(COUNTS, start=1)}
_RELATION = "|".join(RELATIONS)


def read_prompt(prompt):
    """A word describes the kind in its clause, or failing that the last one named."""
    caption, phrases, phrase, relation = Caption(), {}, None, None
    for clause in re.split(rf"[.,;:]|\band\b|\b({_RELATION})\b", prompt.lower()):
        if clause in RELATIONS:
            relation = (phrase, clause) if phrase else None
            continue
        words = [_DIGITS.get(word, word) for word in re.findall(r"\w+", clause or "")]
        caption.background = next((w for w in words if w in BACKGROUNDS), caption.background)
        named = [kind for word in words for kind in KINDS if re.fullmatch(f"{kind}(e?s)?", word)]
        if named:
            phrase = phrases.setdefault(named[0], Phrase(named[0]))
        if named and relation:
            relation[0].where.append(relation[1])
            phrase.where.append(OPPOSITE[relation[1]])
            relation = None
        if phrase:
            phrase.what += [word for word in words if word in _WHAT]
            phrase.where += [word for word in words if word in _WHERE]
    caption.phrases = list(phrases.values())
    return caption


def tokens_of(caption):
    """Five tokens, each a set of words: the background, and what and where two kinds are."""
    tokens = [[caption.background or ""]]
    for phrase in caption.phrases[:_PHRASES]:
        tokens += [["what", phrase.kind, *phrase.what], ["where", phrase.kind, *phrase.where]]
    tokens += [[]] * (1 + 2 * _PHRASES - len(tokens))
    return [
        [_NUMBER[word] for word in [*dict.fromkeys(words), *[""] * _WORDS_IN_A_TOKEN]][
            :_WORDS_IN_A_TOKEN
        ]
        for words in tokens
    ]


class TextEncoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words = torch.nn.Embedding(len(_WORDS), WIDTH, padding_idx=0)
        self.start = torch.nn.Parameter(torch.zeros(WIDTH))
        self.mix = torch.nn.Sequential(
            torch.nn.Linear(WIDTH, 2 * WIDTH), torch.nn.GELU(), torch.nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, tokens):
        """From [prompts, tokens, words] to the encoded tokens and their pooled output."""
        summed = self.start + self.words(tokens).sum(2) / 2
        encoded = summed + self.mix(summed)
        return encoded, encoded.sum(1) / 2
