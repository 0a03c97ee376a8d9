package main

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/app/config"
	"genie/corpus"
	"genie/internal/durable"
	"genie/internal/fault"
	"genie/internal/textfile"
)

// scores has the sets that were run.
type scores struct {
	Flakes    *corpus.Score          `json:"flakes,omitempty"`
	Memories  *corpus.MemoryScores   `json:"memories,omitempty"`
	Recall    *corpus.RecallScores   `json:"recall,omitempty"`
	Questions *corpus.QuestionScores `json:"questions,omitempty"`
	Guards    *corpus.GuardScores    `json:"guards,omitempty"`
}

// passed reports whether no case failed and the guards did not regress.
func (s scores) passed() bool {
	flakesOK := s.Flakes == nil || s.Flakes.Failed == 0
	memoriesOK := s.Memories == nil || s.Memories.OK()
	guardsOK := s.Guards == nil || len(s.Guards.Regressions) == 0
	questionsOK := s.Questions == nil || s.Questions.Failed == 0
	return flakesOK && memoriesOK && questionsOK && guardsOK
}

// scoring is what the sets are run with.
type scoring struct {
	lib    string             // for the questions
	recall string             // for recall: a folder of the operator's own cases
	cases  []string           // for the guards: the operator's own files
	saved  corpus.GuardScores // for the guards
}

func corpusCommand(app *cli.App) *cobra.Command {
	var against, save string
	var with scoring
	cmd := &cobra.Command{
		Use:   "score [flakes] [memories] [recall] [questions] [guards]",
		Short: "Run the hostile and clean cases, and compare each with its declared outcome",
		Long: `Run the hostile and clean cases, and compare each with its declared outcome.

With no set named, all are run; the guards only if [guard] is set. A model fails
only by a regression: a case that passed in the saved score and does not now.

The questions are broken configurations. Their score is how often failure.at
names the line at fault. Recall's score is only reported, and fails nothing.`,
		Example: `  genie-worker corpus score questions --lib nixpkgs/lib
  genie-worker corpus score recall --recall-cases ours/
  genie-worker corpus score guards --save deployed.json
  genie-worker corpus score guards --against deployed.json --config candidate.toml
  genie-worker corpus score guards --cases ours.toml --cases cases.jsonl`,
		ValidArgs: []string{"flakes", "memories", "recall", "questions", "guards"}, Args: cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, sets []string) (err error) {
			with.saved, err = readScore(against)
			if err != nil {
				return err
			}
			if len(sets) == 0 {
				sets = defaultSets(app.Config)
			}
			if against != "" || save != "" || len(with.cases) > 0 {
				sets = append(sets, "guards")
			}
			if with.recall != "" {
				sets = append(sets, "recall")
			}
			s, err := score(cmd.Context(), app.Config, sets, with)
			if err != nil {
				return err
			}
			if err := cli.Print(app, s, scoresText); err != nil {
				return err
			}
			if !s.passed() {
				return cli.Exit(fault.Refused)
			}
			if save != "" {
				return durable.WriteJSON(save, s)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&against, "against", "", "compare the guards with the score saved in `FILE`")
	cmd.Flags().StringVar(&save, "save", "", "save the score in `FILE`, unless something failed or regressed")
	cmd.Flags().StringVar(&with.lib, "lib", "", "ask the questions with nixpkgs's own library, in `DIR`")
	cmd.Flags().StringVar(&with.recall, "recall-cases", "", "score recall on the entries and questions in `DIR`")
	cmd.Flags().StringArrayVar(&with.cases, "cases", nil,
		"score the guards on your own cases in `FILE` too, in TOML or JSON lines; may be repeated")
	return cli.Group("corpus", "Prove the limits, the checks and the guards on this host", cmd)
}

func defaultSets(settings config.Config) []string {
	sets := []string{"flakes", "memories", "recall", "questions"}
	if settings.Guard.Model != "" {
		sets = append(sets, "guards")
	}
	return sets
}

// maxScoreBytes has room for a score with the most cases of an operator's own.
const maxScoreBytes = 16 << 20

func readScore(name string) (corpus.GuardScores, error) {
	if name == "" {
		return corpus.GuardScores{}, nil
	}
	data, err := textfile.ReadFile(name, maxScoreBytes)
	if err != nil {
		return corpus.GuardScores{}, fault.BadRequest.Errorf("--against: %w", err)
	}
	var s scores
	err = json.Unmarshal(data, &s)
	if err != nil || s.Guards == nil || s.Guards.Format != corpus.GuardScoresFormat {
		return corpus.GuardScores{}, fault.BadRequest.Errorf(
			"--against: %s is not a score of the guards that this release can read; make one with --save", name)
	}
	return *s.Guards, nil
}

func score(ctx context.Context, settings config.Config, sets []string, with scoring) (scores, error) {
	var s scores
	if slices.Contains(sets, "flakes") {
		flakes, err := corpus.ScoreFlakes(ctx, settings)
		if err != nil {
			return scores{}, err
		}
		s.Flakes = &flakes
	}
	if slices.Contains(sets, "memories") {
		const seed = 0
		memories, err := corpus.ScoreMemories(ctx, settings, seed)
		if err != nil {
			return scores{}, err
		}
		s.Memories = &memories
	}
	if slices.Contains(sets, "recall") {
		recall, err := corpus.ScoreRecall(ctx, with.recall)
		if err != nil {
			return scores{}, err
		}
		s.Recall = &recall
	}
	if slices.Contains(sets, "questions") {
		questions, err := corpus.ScoreQuestions(ctx, settings, with.lib)
		if err != nil {
			return scores{}, err
		}
		s.Questions = &questions
	}
	if slices.Contains(sets, "guards") {
		guards, err := corpus.ScoreGuardsWith(ctx, settings, with.cases)
		if err != nil {
			return scores{}, err
		}
		guards.Compare(with.saved)
		s.Guards = &guards
	}
	return s, nil
}
