package distill

import (
	"slices"
	"strings"
	"sync"
	"unicode"

	"genie/internal/lazy"
)

var (
	// pleasantry is what comes before the point. It is taken off for as long as there is any.
	pleasantry = lazy.Regexp(`(?i)^(?:@[\w.:-]+|genie[:,]|` +
		`(?:hi+|hey+|hello|hiya|howdy|yo|hallo|hola|greetings|good (?:morning|afternoon|evening)|morning)\b` +
		`(?:,? (?:all|there|everyone|everybody|folks|guys|people|friends|y'all|team|again|genie)\b)*` +
		`(?: \pL+[,!])?|` +
		`(?:i have |i've got |got |just )?(?:an? |another |one )?` +
		`(?:(?:quick|dumb|stupid|silly|noob|newbie|beginner|basic|simple|small|possibly|probably|really) )*` +
		`(?:question|q|one)(?: here| for you)?(?:[:,.!-]| but\b| -|$)|` +
		`(?:sorry|apologies|not sure if this is|thanks for|hope (?:you|every\w+))\b[^,.!?]*?(?:[,.!]| but\b|$)|` +
		`(?:(?:i'm|i am) )?(?:(?:very|pretty|fairly|still) )?new (?:here|to \w+)(?: here)?(?:[,.!]| and\b|$)|` +
		`(?:does |do )?(?:any(?:one|body)|some(?:one|body)|you)(?: here)? (?:happen to )?knows?\b|` +
		`(?:can|could) (?:any(?:one|body)|some(?:one|body)|you) (?:please )?(?:tell me|explain(?: to me)?)\b|` +
		`i(?: was|'m| am) wondering\b|any ideas?\b|thanks?(?: you)?(?: in advance)?\b|` +
		`(?:so|ok|okay|well|um+|hmm+|also|but|and|btw|please|basically)\b(?:,| |$)` +
		`)[\s,.:;!?–—-]*`)
	asksSomething = lazy.Regexp(`(?i)^(how|why|what|where|which|when|is|are|can|could|should|does|do)\b|[?？]$|` +
		`\bi('d like|( would)? (want|need)|('m| am) trying)\b`)
	saysWhatFails = lazy.Regexp(`(?i)n't\b|\b(not|no|never|cannot|cant|wont|doesnt|unable|fail\w*|broke\w*|` +
		`break\w*|crash\w*|hang\w*|stuck|stopped|missing|ignor\w+|refus\w+|keeps|slow|forever|denied|full|gone)\b`)
	link = lazy.Regexp(`\S+://\S+`)
	// sentenceEnd needs the space, since Nix's names are full of dots.
	sentenceEnd  = lazy.Regexp(`[.!?]+\s+|[。？！]`)
	abbreviation = lazy.Regexp(`(?i)\b(e\.g|i\.e|vs|etc)\.\s+$`)
	codeLine     = lazy.Regexp(`^\s*([$#>{}\[\]]|let$|in$)|[;{\[]\s*$|^\s*\S+ = `)
)

// filler are the words of a sentence that say nothing of its subject, in order.
const filler = `
a about advice again all already am an and answer answers any anybody anyone anything appreciated are around ask
asking at be been beginner but by can can't config could couldn't day did didn't do docs does doesn't doing don't
error everyone everything explain fail failed fails find first fix following for from get getting go going google
googled got great had happen happening happens has have having help here here's hope hours how i i'd i'm i've idea
ideas if in is isn't issue it it's just know like look luck manual me mean means missing my need newbie nix nixos no
noob not nothing now of on or out place please possible problem question questions read really right room searched see
should so some somebody someone something still stuck sure take that the there this thoughts time to today tried
trouble try trying up us was way we what what's when where why wiki with won't work working works would wrong
yesterday you`

// statement is the sentence that best says what the asker wants or what goes wrong, or "" if none has a subject.
func statement(messages []string) (best string) {
	highest := 0
	for _, text := range messages {
		for _, line := range prose(text) {
			for _, sentence := range sentences(line) {
				sentence = withoutPleasantries(sentence)
				if points := score(sentence); points > highest {
					best, highest = sentence, points
				}
			}
		}
	}
	// Only a common word is sure to be no name, whose case would matter.
	if first, _, _ := strings.Cut(best, " "); isFiller(first) && !strings.HasPrefix(first, "nix") {
		best = strings.ToUpper(best[:1]) + best[1:]
	}
	return strings.TrimRight(best, ".!:, ")
}

func score(sentence string) int {
	// More words than this make a sentence longer, and no better as a title.
	const enough = 3
	subjects := min(countSubjects(sentence), enough)
	switch {
	case subjects == 0:
		return 0
	case asksSomething().MatchString(sentence), saysWhatFails().MatchString(sentence):
		return 2 * subjects
	}
	return subjects
}

func countSubjects(sentence string) (count int) {
	for word := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(sentence, "’", "'"))) {
		word = strings.TrimFunc(word, func(r rune) bool { return !unicode.IsLetter(r) })
		if word != "" && !isFiller(word) {
			count++
		}
	}
	return count
}

var fillerWords = sync.OnceValue(func() []string { return strings.Fields(filler) })

func isFiller(word string) bool {
	_, found := slices.BinarySearch(fillerWords(), word)
	return found
}

// prose is a message's lines that are not code or quoted, without their links.
func prose(text string) (lines []string) {
	for i, part := range strings.Split(text, "```") {
		if i%2 == 1 {
			continue // it is between fences
		}
		for line := range strings.Lines(part) {
			if !looksLikeCode(line) {
				lines = append(lines, strings.Join(strings.Fields(link().ReplaceAllString(line, "")), " "))
			}
		}
	}
	return lines
}

func looksLikeCode(line string) bool { return codeLine().MatchString(line) }

// sentences has at least one.
func sentences(line string) (parts []string) {
	start := 0
	for _, end := range sentenceEnd().FindAllStringIndex(line, -1) {
		lastWord := line[max(start, end[0]-len(" etc")):end[1]]
		if !abbreviation().MatchString(lastWord) {
			parts = append(parts, strings.TrimSpace(line[start:end[1]]))
			start = end[1]
		}
	}
	return append(parts, strings.TrimSpace(line[start:]))
}

func withoutPleasantries(text string) string {
	for {
		found := pleasantry().FindString(text)
		if found == "" {
			return text
		}
		text = text[len(found):]
	}
}
