package model

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/bits"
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
	count := x.Usage.PromptTokens
	// A checked text can be asked again in parts, so a doubt is enough there, and costs only time.
	checked := len(x.checks) > 0
	if fewest := fewestTokens(x.data, checked); x.counted() && count < fewest {
		return unseenError(fmt.Sprintf("the server read %d tokens of at least %d", count, fewest))
	}
	if checked && fillsAContext(count) {
		return unseenError(fmt.Sprintf("the server read %d tokens, which is just what a usual context holds", count))
	}
	return nil
}

// fillsAContext reports whether a count is at or a little under a power of two.
func fillsAContext(count int) bool {
	const smallest, slack = 2048, 8
	held := 1 << bits.Len(uint(max(count, smallest)-1))
	return held-count <= slack
}

// fewestTokens goes by words, since a token may hold a hundred dashes or spaces but seldom more than one word.
// If wary, a long run counts as several words, as it does unless it repeats itself: base64, say, or Chinese.
func fewestTokens(text string, wary bool) int {
	const wordBytes = 8
	words := 0
	separates := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for run := range strings.FieldsFuncSeq(text, separates) {
		words++
		if wary {
			words += (len(run) - 1) / wordBytes
		}
	}
	return words * 3 / 4
}

// Probe finds out whether the model sees all of a text of about that many bytes, by having it repeat numbers that
// are spread through one. If it does not, or does not show it, the error is [ErrUnseen].
// repeats is false for a model that ignores the numbers, for which the server's count must speak.
func (c Client) Probe(ctx context.Context, size int) (repeats bool, err error) {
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
		return false, err
	}
	if err := x.checkCount(); err != nil {
		return false, err
	}
	object, err := x.object()
	if err != nil {
		return false, unseenError(err.Error())
	}
	checks = append(checks, x.checks...)
	count := repeated(object, checks)
	if count == len(checks) || (count == 0 && x.counted()) {
		return count > 0, nil
	}
	return false, unseenError(fmt.Sprintf("it repeated %d of the %d check numbers that were spread through it",
		count, len(checks)))
}
