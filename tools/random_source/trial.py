"""Takes cases through rustc and the devices, and decides which outcomes are faults."""

import re
import subprocess
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from .case import MARK, Case
from .program import Diagnostic, Program

# An ambiguity, and the ways in which the signatures of two namesakes can differ.
CONTEST_ERRORS = {"E0034", "E0308"}
# A marked trait's `impl` names the type's own method, and cannot if that has generics or
# bounds. For a provided method, rustc blames the trait.
GENERIC_ERRORS = {"E0277", "E0282", "E0283"}
# In seconds. All the cases of a usual run take a few.
TIME_LIMIT = 600


class Trial:
    def __init__(self, cases: dict[int, Case], program: Program) -> None:
        self.cases, self.program = cases, program
        self.counts: Counter[str] = Counter()
        self.refusals: list[str] = []
        self.faults: list[tuple[Case, str]] = []

    def fail(self, case: Case, text: str) -> None:
        self.faults.append((case, f"{text.rstrip()}\n{case.source()}"))

    def drop_until_clean(
        self,
        compile: Callable[[dict[int, Case]], list[Diagnostic]],
        judge: Callable[[list[Diagnostic]], None],
    ) -> None:
        """An error drops the call on its line, or else its case. It may hide others."""
        while self.cases and (errors := compile(self.cases)):
            for number in sorted({error.case for error in errors}):
                case = self.cases[number]
                by_probe: dict[object, list[Diagnostic]] = {}
                for error in errors:
                    if error.case == number:
                        by_probe.setdefault(case.probe_at(error.line), []).append(error)
                # A declaration that fails takes its uses with it.
                for each in [by_probe[None]] if None in by_probe else by_probe.values():
                    judge(each)
                case.probes = [probe for probe in case.probes if probe not in by_probe]
                if None in by_probe or not case.probes:
                    del self.cases[number]

    def judge_plain(self, errors: list[Diagnostic]) -> None:
        is_call = self.cases[errors[0].case].probe_at(errors[0].line)
        self.counts[f"{'calls' if is_call else 'cases'} that are not valid Rust"] += 1

    def judge_marked(self, errors: list[Diagnostic]) -> None:
        case = self.cases[errors[0].case]
        probe = case.probe_at(errors[0].line)
        text = case.source().splitlines()[errors[0].line - 1]
        is_declaration = not probe and text.startswith(
            (f"{MARK}impl", f"{MARK}pub trait")
        )
        allowed = CONTEST_ERRORS | GENERIC_ERRORS if is_declaration else CONTEST_ERRORS
        for error in errors:
            if probe and probe.is_excused(error.text.splitlines()[0]):
                continue
            if not (probe or case).is_contested or error.code not in allowed:
                alone = replace(case, probes=[probe] if probe else [])
                self.fail(alone, f"rustc refuses it once it is marked\n{error.text}")
                return
        self.counts[
            f"{'calls' if probe else 'cases'} that rustc may refuse, and does"
        ] += 1
        self.refusals.append(errors[0].text)

    def judge_run(self, report: str) -> None:
        number, verdict, message = report.split("\t", 2)
        case = self.cases[int(number)]
        place = re.search(r"case\d+\.rs:(\d+)", message)
        probe = case.probe_at(int(place[1])) if place else None
        if verdict == "agreed":
            self.counts["cases that agree"] += 1
            self.counts["cases that agree on a panic"] += bool(message)
            self.counts["cases that agree with no plain call"] += case.is_pure
            self.counts["calls that agree"] += len(case.probes)
        elif verdict == "refused" and probe and probe.is_excused(message):
            self.counts["cases that are beyond a limit, and are refused"] += 1
            self.refusals.append(message)
        else:
            self.fail(case, f"{verdict} {message}")

    def execute(self) -> None:
        """After a crash, the program starts again at the next case."""
        numbers, done = list(self.cases), 0
        while done < len(numbers):
            command = [str(self.program.executable), str(done)]
            with subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
            ) as process:
                try:
                    output, complaint = process.communicate(timeout=TIME_LIMIT)
                except subprocess.TimeoutExpired:
                    process.kill()
                    output, complaint = process.communicate()[0], "It did not end."
            for report in output.splitlines():
                self.judge_run(report)
                done += 1
            if done < len(numbers) or process.returncode != 0:
                number = numbers[min(done, len(numbers) - 1)]
                self.fail(
                    self.cases[number], f"exit status {process.returncode}\n{complaint}"
                )
                done += 1

    def narrow(self, faults: list[tuple[Case, str]]) -> list[tuple[Case, str]]:
        """Runs each call of these cases alone. A case stays whole if none then fails."""
        parts = [
            replace(case, probes=[probe]) for case, _ in faults for probe in case.probes
        ]
        trial = Trial(dict(enumerate(parts)), self.program)
        trial.drop_until_clean(self.program.build, trial.judge_marked)
        trial.execute()
        narrowed = {case.number for case, _ in trial.faults}
        return trial.faults + [
            fault for fault in faults if fault[0].number not in narrowed
        ]

    def run(self) -> None:
        self.drop_until_clean(self.program.check_plain, self.judge_plain)
        self.drop_until_clean(self.program.build, self.judge_marked)
        before = len(self.faults)
        self.execute()
        self.faults[before:] = self.narrow(self.faults[before:])
