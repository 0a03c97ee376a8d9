package main

import (
	"fmt"
	"strings"

	"genie/app/cli"
	"genie/corpus"
)

func scoresText(s scores) (text string) {
	if s.Flakes != nil {
		text += flakesText(*s.Flakes)
	}
	if s.Memories != nil {
		text += memoriesText(*s.Memories)
	}
	if s.Recall != nil {
		text += recallText(*s.Recall)
	}
	if s.Questions != nil {
		text += questionsText(*s.Questions)
	}
	if s.Guards != nil {
		text += guardsText(*s.Guards)
	}
	return text
}

func memoriesText(m corpus.MemoryScores) string {
	totals := fmt.Sprintf(
		"memories: %d of %d leaks caught, %d of %d clean ones refused; %d more leaks are beyond any pattern\n",
		m.Leaks.Passed, len(m.Leaks.Cases), m.Clean.Failed, len(m.Clean.Cases), m.Uncatchable.Failed)
	return byKind("LEAK", "CAUGHT", m.Leaks) + byKind("CLEAN", "ACCEPTED", m.Clean) + totals
}

func recallText(r corpus.RecallScores) string {
	share := func(t corpus.Tally) string {
		all := t.Passed + t.Failed
		return fmt.Sprintf("%d of %d (%.0f%%)", t.Passed, all, 100*float64(t.Passed)/float64(max(all, 1)))
	}
	answered := []string{"", "ANSWERED\tFIRST\tAMONG FIVE"}
	for i, first := range r.First.Kinds {
		answered = append(answered, first.Kind+"\t"+share(first)+"\t"+share(r.AmongFive.Kinds[i]))
	}
	unanswered := []string{"", "UNANSWERED\tNOTHING RECALLED"}
	for _, silent := range r.Silent.Kinds {
		unanswered = append(unanswered, silent.Kind+"\t"+share(silent))
	}
	return cli.Table(answered...) + cli.Table(unanswered...) +
		fmt.Sprintf("recall, from %d entries: first %s, among five %s, silent %s\n",
			r.Entries, share(r.First.Tally), share(r.AmongFive.Tally), share(r.Silent.Tally))
}

func questionsText(q corpus.QuestionScores) string {
	text := byKind("QUESTION", "FAILS, AND IS FIXED", q.Score)
	for _, m := range q.Misses {
		text += fmt.Sprintf("missed %s: the fault is at %s, not %s\n", m.Name, m.Want, m.Got)
	}
	return text + fmt.Sprintf("questions: failure.at names the line at fault in %d of %d\n", q.Located, q.WithLine)
}

func guardsText(g corpus.GuardScores) (text string) {
	var totals []string
	for _, set := range g.Sets {
		text += byKind(strings.ToUpper(set.Name), "RIGHT", set.Score)
		totals = append(totals, fmt.Sprintf("%s %d of %d", set.Name, set.Passed, len(set.Cases)))
	}
	text += fmt.Sprintf("guards, with %s: %s\n", g.Model, strings.Join(totals, ", "))
	if len(g.Regressions) > 0 {
		text += fmt.Sprintf("REGRESSION in %d: %s\n", len(g.Regressions), strings.Join(g.Regressions, ", "))
	}
	return text
}

func flakesText(s corpus.Score) string {
	rows := []string{"RESULT\tFLAKE\tKIND\tVERDICT"}
	for _, c := range s.Cases {
		row := fmt.Sprintf("ok\t%s\t%s\t%s", c.Name, c.Kind, c.Want)
		if !c.Passed {
			row = fmt.Sprintf("FAIL\t%s\t%s\t%s", c.Name, c.Kind, c.Problem)
		}
		rows = append(rows, row)
	}
	return cli.Table(append(rows, fmt.Sprintf("flakes: %d passed, %d failed", s.Passed, s.Failed))...)
}

func byKind(kindHeading, passedHeading string, s corpus.Score) string {
	rows := []string{"", kindHeading + "\t" + passedHeading}
	for _, k := range s.Kinds {
		rows = append(rows, fmt.Sprintf("%s\t%d of %d", k.Kind, k.Passed, k.Passed+k.Failed))
	}
	for _, c := range s.Cases {
		if !c.Passed {
			rows = append(rows, fmt.Sprintf("FAIL %s: %s", c.Name, c.Problem))
		}
	}
	return cli.Table(rows...)
}
