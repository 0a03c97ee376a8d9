package review

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"genie/internal/fault"
	"genie/internal/lazy"
	"genie/internal/progress"
	"genie/internal/textfile"
	"genie/review/screen"
)

// Limits on a folder of support memory.
const (
	MaxFileBytes = 256 << 10
	MaxFiles     = 20_000
)

// Problem is one reason to refuse a folder, or to look at a line of it.
type Problem struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Rule   string `json:"rule"`
	Remedy string `json:"remedy"`
}

// FolderReport is the outcome of [CheckFolder].
type FolderReport struct {
	Files    int       `json:"files"`
	Problems []Problem `json:"problems"`
	// Doubts refuse nothing. They are for the person who merges the files.
	Doubts []Problem `json:"doubts,omitempty"`
}

// CheckFolder checks the public support memory. Every file is screened, since every file would be published.
func CheckFolder(ctx context.Context, s *screen.Screen, dir string) (FolderReport, error) {
	report := FolderReport{Problems: []Problem{}}
	folder, err := os.OpenRoot(dir)
	if err != nil {
		return report, fault.BadRequest.Errorf("%w; name the folder of Markdown files", err)
	}
	defer folder.Close()
	err = fs.WalkDir(folder.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || ctx.Err() != nil:
			return errors.Join(err, ctx.Err())
		case d.IsDir() && d.Name() == ".git":
			return fs.SkipDir
		case d.IsDir():
			return nil
		}
		report.Files++
		if report.Files > MaxFiles {
			return fault.Limit.Errorf("%s has more than the limit of %d files; name the memory's own folder",
				dir, MaxFiles)
		}
		progress.Sayf(ctx, "check %s", name)
		problems, doubts, err := checkFile(s, folder, name, d)
		if err != nil {
			return err
		}
		report.Problems = append(report.Problems, inFile(path.Join(dir, name), problems)...)
		report.Doubts = append(report.Doubts, inFile(path.Join(dir, name), doubts)...)
		return nil
	})
	return report, err
}

// inFile gives problems their file, and puts them in order of line.
func inFile(file string, problems []Problem) []Problem {
	slices.SortStableFunc(problems, func(a, b Problem) int { return a.Line - b.Line })
	for i := range problems {
		problems[i].File = file
	}
	return problems
}

const (
	unixHome    = `(?:^|[^\w.~/}-]|file://|/var|/mnt|/persist)/(?:home|Users)/[\pL\pN_]`
	windowsHome = `(?i:\b[a-z]:[\\/]+users[\\/]+\w)`
)

var (
	// homePath is someone's in particular: not a variable, a placeholder, or part of a URL or relative path.
	homePath = lazy.Regexp(unixHome + `|` + windowsHome)
	isEntry  = lazy.Regexp(`(?i)\.(md|markdown)$`)
	isReadme = lazy.Regexp(`(?i)^readme\.\w+$`)
)

var remedies = map[string]string{
	screen.PrivateMarker:     "this text is marked private; leave it out",
	screen.PrivateRepository: "leave the repository's name out",
	screen.HiddenCharacter:   "remove the invisible character, and save the file as UTF-8",
}

func checkFile(s *screen.Screen, folder *os.Root, name string, d fs.DirEntry) (problems, doubts []Problem, err error) {
	if !d.Type().IsRegular() {
		return []Problem{{Line: 1, Rule: "not-a-file", Remedy: "replace the link with a file"}}, nil, nil
	}
	f, err := folder.Open(name)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	data, err := textfile.Read(f, MaxFileBytes)
	if _, large := errors.AsType[*textfile.TooLargeError](err); large {
		return []Problem{{Line: 1, Rule: "too-large", Remedy: fmt.Sprintf("%v; split it", err)}}, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	return checkText(s, name, text)
}

func checkText(s *screen.Screen, name, text string) (problems, doubts []Problem, err error) {
	// The file's name is published too. What is found there is told as line 1.
	found, err := s.Weigh(name + "\n" + text)
	if err != nil {
		return nil, nil, err
	}
	for _, f := range found.Doubts {
		remedy := "make sure that this is an example, or public"
		if f.Rule == screen.IconGlyph {
			remedy = "make sure that the private-use characters from here on are a font's icons"
		}
		doubts = append(doubts, Problem{Line: max(f.Line-1, 1), Rule: f.Rule, Remedy: remedy})
	}
	for _, f := range found.Refusals {
		remedy, ok := remedies[f.Rule]
		if !ok {
			remedy = "remove the credential and revoke it; write a placeholder such as <token>"
		}
		problems = append(problems, Problem{Line: max(f.Line-1, 1), Rule: f.Rule, Remedy: remedy})
	}
	for i, line := range strings.Split(text, "\n") {
		if homePath().MatchString(line) {
			problems = append(problems, Problem{Line: i + 1, Rule: "home-path", Remedy: "write ~ or /home/<user>"})
		}
	}
	if isEntry().MatchString(name) && !isReadme().MatchString(name) {
		if remedy := checkFrontmatter(text); remedy != "" {
			problems = append(problems, Problem{Line: 1, Rule: "frontmatter", Remedy: remedy})
		}
	}
	return problems, doubts, nil
}

// Frontmatter opens each entry of the support memory.
type Frontmatter struct {
	Name        string `yaml:"name"`
	Description string `yaml:"description"`
}

var frontmatter = lazy.Regexp(`(?s)\A\s*---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|\z)`)

// checkFrontmatter returns the remedy, or "". The parser's own message could quote a secret.
func checkFrontmatter(text string) string {
	match := frontmatter().FindStringSubmatch(text)
	if match == nil {
		return "start the file with name: and description: between two lines of ---"
	}
	var keys map[string]yaml.Node
	if err := yaml.Unmarshal([]byte(match[1]), &keys); err != nil {
		return `it is not YAML with a key on each line; put a value that has ": " in quotes`
	}
	missing := []string{"name", "description"}
	for key, value := range keys {
		if value.Kind == yaml.ScalarNode && value.Tag != "!!null" && strings.TrimSpace(value.Value) != "" {
			missing = slices.DeleteFunc(missing, func(m string) bool { return strings.EqualFold(m, key) })
		}
	}
	if len(missing) > 0 {
		return "give it a " + strings.Join(missing, " and a ")
	}
	return ""
}
