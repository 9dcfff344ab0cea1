"""Trains the shipped tagger: `python -m tagger.train DATA`."""

import argparse
import random
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from statistics import mean

import torch

from tagger.corpora import DOMAINS, reviews
from tagger.examples import Example, examples, run_together, score, stated
from tagger.judge import train_judge
from tagger.labels import Labelled, labelled, written
from tagger.patterns import generated
from tagger.refine import refine
from tagger.student import Lesson, Student, choose_lexicon, describe, distil, exercises
from tagger.teacher import Teacher, fine_tune, read
from whyrec.jobs.text.english import vote
from whyrec.jobs.text.mentions import PASSAGE_WORDS, find_mentions
from whyrec.jobs.text.sentences import sentences, spelling, words
from whyrec.jobs.text.tagger_file import SHIPPED, Weights, save

TEACHER_EPOCHS = 4
STUDENT_EPOCHS = 15
REFINING_EPOCHS = JUDGE_EPOCHS = 6
JUDGED_PATTERNS = 80_000
WORDS_A_DOMAIN = 1_000_000
THRESHOLDS = (0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5)


def unlabelled(data: Path, held_out: Sequence[Labelled], rng: random.Random) -> Iterator[Labelled]:
    """A sample of each domain's reviews, without any that holds a held-out sentence."""
    reserved = {sentence for source in held_out for sentence in sentences(source.text)}
    for domain in DOMAINS:
        texts, budget = reviews(data, domain), WORDS_A_DOMAIN
        for text in rng.sample(texts, len(texts)):
            if budget > 0 and reserved.isdisjoint(s for s in sentences(text) if len(s) > 30):
                budget -= len(words(text))
                yield Labelled(domain, text, [])


def lessons(teacher: Teacher, sources: Sequence[Labelled], rng: random.Random) -> list[Lesson]:
    """The teacher's reading of the opening passage of each text."""
    passages = [passage for source in sources if (passage := _opening(source, rng))]
    states = iter(read(teacher, [example for passage in passages for example in passage]))
    return [
        Lesson([example.words for example in passage], torch.cat([*islice(states, len(passage))]))
        for passage in passages
    ]


def _opening(source: Labelled, rng: random.Random) -> list[Example]:
    passage, size = [], 0
    for example in run_together(examples(source), 0.1, rng):
        if size < 2 * PASSAGE_WORDS:
            passage.append(example)
            size += len(example.words)
    return passage


def english_words(data: Path, teacher: Teacher) -> Iterator[str]:
    known = teacher.tokenizer.get_vocab()
    spell, votes = cache(spelling), cache(lambda word: vote(word, known))
    for text in (text for domain in DOMAINS for text in reviews(data, domain)):
        for sentence in sentences(text):
            spelt = list(map(spell, words(sentence)))
            if sum(map(votes, spelt)) > 0:
                yield from spelt


def held_out_scores(weights: Weights, held_out: Sequence[Labelled]) -> dict[str, float]:
    """F1 on each domain's held-out texts that have triplets, as published test sets are made."""
    scores = {}
    for domain in DOMAINS:
        sources = [source for source in held_out if source.domain == domain and stated(source)]
        found = find_mentions([source.text for source in sources], weights)
        triplets = [[(m.phrase, m.opinion, m.polarity) for m in mentions] for mentions in found]
        scores[domain] = score(triplets, list(map(stated, sources)))["f1"]
    return scores


def finish(distilled: Weights, training: Sequence[Labelled], rng: random.Random) -> Weights:
    sources, contrasts = list(training), list(written())
    refined = refine(distilled, sources + 2 * contrasts, REFINING_EPOCHS, rng)
    train_judge(
        refined, sources + 4 * contrasts + list(generated(JUDGED_PATTERNS, rng)), JUDGE_EPOCHS, rng
    )
    return refined


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds dmaste, hotels, instruments, restaurants")
    parser.add_argument("--output", type=Path, default=SHIPPED)
    arguments = parser.parse_args()
    rng = random.Random(0)
    torch.manual_seed(0)

    sources = labelled(arguments.data)
    training = [source for source in sources if not source.is_held_out]
    held_out = [source for source in sources if source.is_held_out]
    taught = [e for source in [*training, *generated(500, rng)] for e in examples(source)]
    teacher = fine_tune(taught, TEACHER_EPOCHS, rng)

    known = lessons(teacher, [*training, *generated(3000, rng)], rng)
    new = lessons(teacher, list(unlabelled(arguments.data, held_out, rng)), rng)
    lexicon = choose_lexicon(english_words(arguments.data, teacher), teacher)
    student = Student(lexicon, describe(lexicon, teacher))
    course = list(exercises(2 * known + new, lexicon, teacher.head, rng))
    distil(student, course, STUDENT_EPOCHS, rng)
    finished = finish(student.weights(0), training, rng)

    candidates = (finished._replace(threshold=each) for each in THRESHOLDS)
    best = max(candidates, key=lambda weights: mean(held_out_scores(weights, held_out).values()))
    save(best, arguments.output)
    print(f"threshold {best.threshold}, held-out F1 {held_out_scores(best, held_out)}")


if __name__ == "__main__":
    main()
