package rank

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/fatih/camelcase"
)

const (
	// maxMended bounds a question's cost, since each word that is mended takes some hundred look-ups.
	maxMended = 8
	// A shorter word is one letter from too many others.
	minMendable, maxMendable = 5, 30
	// minToReplace is the least length at which one letter is tried in place of another.
	minToReplace = 6
	letters      = "abcdefghijklmnopqrstuvwxyz"
)

// mend returns the words that the asker meant by each that neither the bank nor the lexicon has.
func (x Index) mend(ctx context.Context, q *question, all []piece) (map[string]phrase, error) {
	meant := map[string]phrase{}
	for _, written := range q.strange(all) {
		for _, guesses := range q.guessesAt(written) {
			if err := x.lookUp(ctx, q.postings, guesses); err != nil {
				return nil, err
			}
			if best := q.likeliest(guesses); best != "" {
				meant[written] = best
				break
			}
		}
	}
	return meant, nil
}

// strange lists the words to mend, the asker's own first.
func (q *question) strange(all []piece) (found []string) {
	byVoice := func(a, b piece) int { return cmp.Compare(a.voice, b.voice) }
	for _, p := range slices.SortedStableFunc(slices.Values(all), byVoice) {
		for _, written := range p.words {
			if q.isStrange(written) && !slices.Contains(found, written) {
				found = append(found, written)
			}
		}
	}
	return found[:min(len(found), maxMended)]
}

func (q *question) isStrange(written string) bool {
	word := strings.ToLower(written)
	mendable := isPlain(word) && len(word) >= minMendable && len(word) <= maxMendable
	return mendable && q.postings.count(phrase(word)) == 0 && !q.isListed(word) && !q.isAskersOwn(word)
}

func (q *question) isListed(word string) bool { return known().has(word, q.stem(word)) }

// takenApart lists the ways in which a word may be several.
func (q *question) takenApart(written string) []phrase {
	word := strings.ToLower(written)
	ways := []phrase{phrase(strings.ToLower(strings.Join(camelcase.Split(written), " ")))}
	const shortest = 2
	for i := shortest; i <= len(word)-shortest; i++ {
		ways = append(ways, phrase(word[:i]+" "+word[i:]))
		// There are too many ways to make three words to try them all.
		for j := i + shortest; j <= len(word)-shortest && q.isListed(word[:i]); j++ {
			ways = append(ways, phrase(word[:i]+" "+word[i:j]+" "+word[j:]))
		}
	}
	return ways
}

// guessesAt lists what a word may have been meant as, the likeliest kind of slip first.
func (q *question) guessesAt(written string) [][]phrase {
	word := strings.ToLower(written)
	var swapped, added, dropped, replaced []phrase
	// The first letter is seldom the wrong one, unless it changed places with the second.
	for i := 1; i <= len(word); i++ {
		before, after := word[:i], word[i:]
		for _, letter := range letters {
			added = append(added, phrase(before+string(letter)+after))
			if after != "" && len(word) >= minToReplace {
				replaced = append(replaced, phrase(before+string(letter)+after[1:]))
			}
		}
		if after != "" {
			swapped = append(swapped, phrase(before[:i-1]+after[:1]+before[i-1:]+after[1:]))
			dropped = append(dropped, phrase(before+after[1:]))
		}
	}
	return [][]phrase{slices.Concat(q.takenApart(written), swapped), added, dropped, replaced}
}

// likeliest is the guess that most entries have, or "" if none has any.
func (q *question) likeliest(guesses []phrase) phrase {
	if len(guesses) == 0 {
		return ""
	}
	byCount := func(a, b phrase) int { return cmp.Compare(q.postings.count(a), q.postings.count(b)) }
	best := slices.MaxFunc(guesses, byCount)
	if q.postings.count(best) == 0 {
		return ""
	}
	return best
}
