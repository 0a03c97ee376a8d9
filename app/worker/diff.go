package worker

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"genie/internal/fault"
	"genie/internal/filetree"
	"genie/internal/waiting"
	"genie/mirrors"
	"genie/threads"
)

// namesBytes bounds each list of paths beside a patch.
const namesBytes = 2 << 10

// DiffArguments ask for a patch.
type DiffArguments struct {
	Path   string `json:"path,omitempty"   jsonschema:"a checkout, or a folder or file in one; the only checkout if left out"`
	Repo   string `json:"repo,omitempty" jsonschema:"show instead what one commit of this repository changed, such as bisect's first_bad; path then starts at its top"`
	Rev    string `json:"rev,omitempty" jsonschema:"with repo: that commit"`
	Offset int    `json:"offset,omitempty" jsonschema:"for the rest of a long patch: the next of an earlier answer"`
}

// Patch is all or a page of what git apply takes at the top of the asker's own files.
type Patch struct {
	Top   string `json:"top"`            // the folder of the thread's that the paths start at
	Base  string `json:"base,omitempty"` // the commit that it applies to
	Patch string `json:"patch"`
	Bytes int    `json:"total_bytes"`
	Next  int    `json:"next,omitempty"`
	// LeftOut changed too, but is outside the path that was asked for.
	LeftOut []string `json:"left_out,omitempty"`
	// AskersOwn was written outside a clone, taken for the asker's original, and not changed since.
	AskersOwn []string `json:"askers_own,omitempty"`
	Note      string   `json:"note,omitempty"`
}

// Diff gives one page of [Worker.WholeDiff], or of a commit's patch.
func (w *Worker) Diff(ctx context.Context, c Caller, a DiffArguments) (p Patch, err error) {
	if a.Repo == "" && a.Rev == "" {
		p, err = w.WholeDiff(ctx, c.Thread, a.Path)
	} else {
		p, err = w.commitDiff(ctx, a)
	}
	if err != nil {
		return Patch{}, err
	}
	if a.Offset != 0 && (a.Offset < 0 || a.Offset >= p.Bytes || !utf8.RuneStart(p.Patch[a.Offset])) {
		return Patch{}, fault.BadRequest.Errorf(
			"offset must be the next of an earlier page; the patch now has %d bytes, so start again", p.Bytes)
	}
	rest := p.Patch[a.Offset:]
	p.Patch = filetree.Start(rest, filetree.MaxAnswerBytes)
	if len(p.Patch) == len(rest) {
		return p, nil
	}
	if end := strings.LastIndexByte(p.Patch, '\n'); end >= 0 {
		p.Patch = p.Patch[:end+1]
	}
	p.Next = a.Offset + len(p.Patch)
	p.addNote(fmt.Sprintf("The patch is cut: ask again with offset %d, and join the pages as they are.", p.Next))
	return p, nil
}

// WholeDiff compares a path of a thread's files with the asker's own.
func (w *Worker) WholeDiff(ctx context.Context, thread, path string) (p Patch, err error) {
	err = w.inProject(ctx, thread, path, func(ctx context.Context, at projectPath) error {
		return waiting.Locally(ctx, func(ctx context.Context) (err error) {
			p, err = w.projectDiff(ctx, at, path)
			return err
		})
	})
	return p, err
}

func (w *Worker) projectDiff(ctx context.Context, at projectPath, path string) (Patch, error) {
	current, pasted, err := at.files.Contents(ctx, at.project)
	if err != nil {
		return Patch{}, err
	}
	diff, err := w.compareProject(ctx, at, current, pasted)
	if err != nil {
		return Patch{}, err
	}
	if diff.Text == "" {
		// A path that is in neither the files nor the patch is a mistake, not a lack of change.
		_, err = at.files.Root.Lstat(at.resolved)
	}
	return patchOf(at, diff, pasted), at.files.Place.Explain(path, err)
}

func (w *Worker) commitDiff(ctx context.Context, a DiffArguments) (Patch, error) {
	if a.Repo == "" {
		return Patch{}, fault.BadRequest.Errorf("rev is a commit of repo, so the request needs repo")
	}
	asked := path.Clean(a.Path)
	if !filepath.IsLocal(asked) || strings.ContainsRune(asked, 0) || len(asked) > namesBytes {
		return Patch{}, fault.BadRequest.Errorf("%.200q is no path in a repository; start at its top", a.Path)
	}
	diff, err := w.Eval.CommitPatch(ctx, a.Repo, a.Rev, asked)
	if err != nil {
		return Patch{}, err
	}
	leftOut := slices.DeleteFunc(diff.Changed, func(name string) bool { return isAtOrBelow(name, asked) })
	p := Patch{
		Top: ".", Base: diff.Base, Patch: diff.Text, Bytes: len(diff.Text),
		LeftOut: filetree.FirstNames(leftOut, namesBytes),
	}
	if diff.Text == "" {
		p.addNote("The commit changed nothing there; left_out has what it did change.")
	}
	return p, nil
}

func isAtOrBelow(name, folder string) bool {
	return folder == "." || strings.HasPrefix(name+"/", folder+"/")
}

func (w *Worker) compareProject(ctx context.Context, at projectPath, current, pasted []string) (mirrors.Patch, error) {
	folder := mirrors.Folder{Dir: at.project.Dir, Paths: current}
	if at.project.IsCheckout() {
		return w.Mirrors.DiffCheckout(ctx, folder, at.relative())
	}
	originals := mirrors.Folder{Dir: at.project.OriginalsDir, Paths: pasted}
	return w.Mirrors.DiffFolders(ctx, originals, folder, at.relative())
}

// patchOf names every file that the asker might need and that the patch lacks.
func patchOf(at projectPath, diff mirrors.Patch, pasted []string) Patch {
	var leftOut, askersOwn []string
	asked := at.relative()
	changed := map[string]bool{}
	for _, name := range diff.Changed {
		changed[name] = true
		if !isAtOrBelow(name, asked) {
			leftOut = append(leftOut, name)
		}
	}
	for _, name := range pasted {
		if !changed[name] {
			askersOwn = append(askersOwn, name)
		}
	}
	p := Patch{
		Top: at.project.Name, Base: diff.Base, Patch: diff.Text, Bytes: len(diff.Text),
		LeftOut: filetree.FirstNames(leftOut, namesBytes), AskersOwn: filetree.FirstNames(askersOwn, namesBytes),
	}
	if diff.Text == "" {
		p.addNote("Nothing has changed there.")
	}
	if len(leftOut) > 0 {
		p.addNote(fmt.Sprintf("The files in left_out changed too; the path %q gives the whole patch.", p.Top))
	}
	if len(askersOwn) > 0 {
		p.addNote("The files in askers_own are taken to be the asker's already, so the patch lacks them; " +
			"if you added one, write it with original false.")
	}
	if len(pasted) > 0 && strings.Contains(diff.Text, "\ndeleted file mode ") {
		p.addNote("The patch deletes a file that was taken to be the asker's; " +
			"if you added it, write it with original false, and remove it again.")
	}
	if others := at.project.Others; len(others) > 0 {
		p.addNote(fmt.Sprintf("The thread's files at %q are not part of this patch; each path gives its own.",
			filetree.FirstNames(others, namesBytes)))
	}
	return p
}

func (p *Patch) addNote(sentence string) { p.Note = strings.TrimSpace(p.Note + " " + sentence) }

// projectPath is a path of a thread's files, and the project that it is in.
type projectPath struct {
	files    threads.Files
	project  threads.Project
	resolved string
}

func (p projectPath) relative() string { return p.project.Relative(p.resolved) }

// inProject runs work in the thread's turn, and in the time and the lines that there are for running git.
func (w *Worker) inProject(
	ctx context.Context, thread, path string, work func(context.Context, projectPath) error,
) error {
	return w.Threads.Inspect(ctx, thread, func(files threads.Files) error {
		project, resolved, err := files.Project(path)
		if err != nil {
			return err
		}
		at := projectPath{files: files, project: project, resolved: resolved}
		return w.Eval.Aside(ctx, thread, func(ctx context.Context) error { return work(ctx, at) })
	})
}
