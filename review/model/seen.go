package model

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

const (
	checkLabel  = "Check number: "
	checksField = "checks"
	// It is given at both ends of the request, since either may be the one that is cut off.
	checkInstruction = `Add the field "checks" to the object: a list of every check number that you can see, ` +
		"from the very first line of your instructions to the very last line of the message."
)

// newCheck returns six digits that a stranger cannot foresee.
func newCheck() string {
	var random [4]byte
	_, _ = rand.Read(random[:]) // it cannot fail
	return strconv.Itoa(100_000 + int(binary.BigEndian.Uint32(random[:])%900_000))
}

// repeated counts the check numbers that an object has, whether as strings or as numbers.
func repeated(object []byte, checks []string) (count int) {
	var reply struct{ Checks json.RawMessage }
	if json.Unmarshal(object, &reply) != nil {
		return 0
	}
	for _, number := range checks {
		if strings.Contains(string(reply.Checks), number) {
			count++
		}
	}
	return count
}

// minCount is less than any model's context. A smaller count is a placeholder, and says nothing of a cut.
const minCount = 256

func (x exchange) counted() bool { return x.Usage.PromptTokens >= minCount }

// checkCount fails if the server counted fewer tokens than the data can have. It leaves out the prompt, which a
// cache may hold and not count.
func (x exchange) checkCount() error {
	if fewest := fewestTokens(x.data); x.counted() && x.Usage.PromptTokens < fewest {
		return unseenError(fmt.Sprintf("the server read %d tokens of at least %d", x.Usage.PromptTokens, fewest))
	}
	return nil
}

// fewestTokens goes by words, since a token may hold a hundred dashes or spaces but seldom more than one word.
func fewestTokens(text string) int {
	words := 0
	for range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		words++
	}
	return words * 3 / 4
}

// Probe finds out whether the model sees all of a text of about that many bytes, by having it repeat numbers that
// are spread through one. If it does not, or does not show it, the error is [ErrUnseen].
func (c Client) Probe(ctx context.Context, size int) error {
	const stretches = 8
	const filler = "The build of this package needs one more input, and the log of it is on the next page.\n"
	var text strings.Builder
	var checks []string
	for range stretches {
		number := newCheck()
		checks = append(checks, number)
		text.WriteString(checkLabel + number + "\n" + strings.Repeat(filler, size/stretches/len(filler)))
	}
	x, err := c.converse(ctx, Question{
		Prompt: `This is a test of how much you can read. Reply with one JSON object, whose "status" is "read".`,
		Text:   text.String(), Fields: []Field{{Name: "status", Values: []string{"read"}}}, Checked: true,
	})
	if err != nil {
		return err
	}
	if err := x.checkCount(); err != nil {
		return err
	}
	object, err := x.object()
	if err != nil {
		return unseenError(err.Error())
	}
	checks = append(checks, x.checks...)
	count := repeated(object, checks)
	// A model that repeats none has not understood, and then the server's count is all that there is to go by.
	if count == len(checks) || (count == 0 && x.counted()) {
		return nil
	}
	return unseenError(fmt.Sprintf("it repeated %d of the %d check numbers that were spread through it",
		count, len(checks)))
}
