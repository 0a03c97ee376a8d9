package distill

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed" // for the prompt
	"fmt"
	"slices"
	"strings"
	"unicode"

	"genie/internal/excerpt"
	"genie/internal/fault"
	"genie/review"
	"genie/review/model"
	"genie/threads"
)

//go:embed prompt.md
var prompt string

// Together these stay within [review.MaxTextBytes].
const (
	titleBytes    = 120
	questionBytes = 5 << 10
	errorBytes    = 1 << 10
	answerBytes   = 18 << 10
	stepBytes     = 600
	failureBytes  = 1500 // in place of one step
	maxSteps      = 10
)

// assemble is the plain summary: what the asker said and the error, the accepted answer, and the evaluations.
func assemble(x exchange, thread string) review.Proposal {
	failure, e := x.failure()
	for _, text := range x.asked {
		if e == "" {
			e = lastError(text)
		}
	}
	firstLine, _, _ := strings.Cut(x.question(), "\n")
	title := cmp.Or(e.headline(), statement(x.asked), statement([]string{x.answer}), firstLine)
	return named(review.Proposal{
		Title:           excerpt.Start(storePath().ReplaceAllString(title, ""), titleBytes),
		Problem:         withError(excerpt.Start(x.question(), questionBytes), e),
		Solution:        excerpt.Start(x.answer, answerBytes),
		DiagnosticSteps: x.steps(failure),
	}, thread)
}

// question leaves out the messages that are only a greeting, unless that is all there is.
func (x exchange) question() string {
	isGreeting := func(text string) bool { return withoutPleasantries(text) == "" }
	messages := slices.DeleteFunc(slices.Clone(x.asked), isGreeting)
	if len(messages) == 0 {
		messages = x.asked
	}
	return strings.Join(messages, "\n\n")
}

// withError adds the error, which is what the next asker will paste, unless the question has it.
func withError(question string, e nixError) string {
	firstLine, _, _ := strings.Cut(string(e), "\n")
	if strings.Contains(string(cleaned(question)), firstLine) {
		return question
	}
	if strings.Count(question, "```")%2 == 1 {
		question += "\n```" // the cut fell inside a paste
	}
	return question + "\n\nThe error:\n\n```\nerror: " + excerpt.Start(string(e), errorBytes) + "\n```"
}

// failure picks the evaluation that shows the asker's problem: one that a change mended, or
// else one whose error the asker pasted too, or else the first. Its error is empty if there is none.
func (x exchange) failure() (threads.Event, nixError) {
	evaluations := x.withoutSlips()
	for _, a := range byQuestion(evaluations) {
		if failure, _, found := a.mended(); found && errorOf(failure) != "" {
			return failure, errorOf(failure)
		}
	}
	var first threads.Event
	for _, evaluation := range evaluations {
		e := errorOf(evaluation)
		if x.pasted(e) {
			return evaluation, e
		}
		// Unless the asker has it too, that error is a wrong guess of Genie's.
		guessed := strings.Contains(string(e), "does not provide attribute")
		inconclusive := evaluation.Outcome != nil && evaluation.Outcome.Inconclusive
		if e != "" && first.Text == "" && !guessed && !inconclusive {
			first = evaluation
		}
	}
	return first, errorOf(first)
}

// pasted reports whether the asker has shown that error.
func (x exchange) pasted(e nixError) bool { return e != "" && slices.Contains(x.errors, e.headline()) }

// errorOf reads Nix's error from below an evaluation's finding.
func errorOf(evaluation threads.Event) nixError {
	_, failure, _ := strings.Cut(evaluation.Text, "\n")
	_, text, _ := strings.Cut(failure, "error: ")
	return cleaned(text)
}

// steps are the latest evaluations, after the one that shows the problem.
func (x exchange) steps(failure threads.Event) []string {
	var first, steps []string
	if failure.Text != "" {
		first = []string{excerpt.Start("Evaluated "+failure.Text, failureBytes)}
	}
	for _, e := range slices.Backward(x.evaluations) {
		step := excerpt.Start("Evaluated "+e.Text, stepBytes)
		if len(first)+len(steps) < maxSteps && e.Text != failure.Text && !slices.Contains(steps, step) {
			steps = slices.Insert(steps, 0, step)
		}
	}
	return append(first, steps...)
}

// write has the model summarise a thread. A summary that is no valid proposal counts as a malformed reply.
func (d Distiller) write(ctx context.Context, x exchange, assembled review.Proposal) (review.Proposal, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	text := fmt.Sprintf("QUESTION\n%s\n\nACCEPTED ANSWER\n%s\n\nEVALUATIONS\n%s\n\nOTHER REPLIES, THE LATEST FIRST\n%s",
		assembled.Problem, assembled.Solution, strings.Join(assembled.DiagnosticSteps, "\n"),
		excerpt.Start(strings.Join(x.others, "\n\n"), answerBytes))
	p, err := model.Ask[review.Proposal](ctx, *d.Model, prompt, text)
	if err != nil {
		return p, err
	}
	p = named(p, assembled.Thread)
	if err := p.Check(d.Inbox.Screen); fault.KindOf(err) == fault.BadRequest {
		return p, fault.Worker.Errorf("%w: %w", model.ErrMalformed, err)
	}
	return p, nil
}

// named ends the id with a hash of the thread's, so that nobody can word a question to replace another entry.
func named(p review.Proposal, thread string) review.Proposal {
	sum := sha256.Sum256([]byte(thread))
	p.DocumentID = fmt.Sprintf("%s-%x", cmp.Or(slug(p.Title), "thread"), sum[:4])
	p.Thread = thread
	return p.Tidy()
}

// slug is the start of a title in kebab case, with ASCII letters and digits only.
func slug(title string) string {
	const maxWords, maxLength = 8, 60
	words := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool {
		alphanumeric := unicode.IsLetter(r) || unicode.IsDigit(r)
		return r > unicode.MaxASCII || !alphanumeric
	})
	words = words[:min(len(words), maxWords)]
	for len(strings.Join(words, "-")) > maxLength {
		words = words[:len(words)-1]
	}
	return strings.Join(words, "-")
}
