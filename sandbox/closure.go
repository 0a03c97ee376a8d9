package sandbox

import (
	"bufio"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// maxLinks is the kernel's own limit on symbolic links in one path.
const maxLinks = 40

// loaded matches the path in a line of `ld.so --list`.
var loaded = regexp.MustCompile(`(?m)(?:^\s*|=> )(/.*) \(0x[0-9a-f]+\)$`)

// ReadVersion is an inspection for [Runner.Program] that fills in Version.
func ReadVersion(ctx context.Context, p *Program) error {
	out, err := p.Ask(ctx, "--version")
	p.Version, _, _ = strings.Cut(out, "\n")
	return err
}

// Ask runs the program outside any sandbox, to learn about its installation.
// Nothing that a stranger wrote belongs in args.
func (p *Program) Ask(ctx context.Context, args ...string) (string, error) {
	return output(ctx, p.Path, args...)
}

func output(ctx context.Context, path string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = []string{"HOME=/nonexistent", "USER=genie", "NIX_CONF_DIR=/nonexistent"}
	out, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w: %s", cmd, err, failed.Stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// AddExecutable adds a file with its interpreter and the folders of its shared libraries.
func (p *Program) AddExecutable(ctx context.Context, path string) error {
	resolved, err := p.follow(path)
	if err != nil || slices.Contains(p.Needs, resolved) {
		return err
	}
	p.Needs = append(p.Needs, resolved)
	if err := p.addWrapped(ctx, resolved); err != nil {
		return err
	}
	interpreter, isScript, err := interpreterOf(resolved)
	switch {
	case err != nil || interpreter == "":
		return err
	case isScript:
		return p.AddExecutable(ctx, interpreter)
	}
	list, err := output(ctx, interpreter, "--list", resolved)
	if err != nil {
		return err
	}
	libraries := []string{interpreter}
	for _, match := range loaded.FindAllStringSubmatch(list, -1) {
		libraries = append(libraries, match[1])
	}
	for _, library := range libraries {
		resolved, err := p.follow(library)
		if err != nil {
			return err
		}
		// The folder, not the file: one mount instead of sixty, and what is loaded later comes with it.
		p.need(filepath.Dir(resolved))
	}
	if err := p.Add("/etc/ld.so.cache"); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// maxWrapperBytes is more than any wrapper from nixpkgs, whether a script or compiled.
const maxWrapperBytes = 64 << 10

var storeFile = regexp.MustCompile(`/nix/store/[0-9a-z]{32}-[\w+.-]+/(?:bin|libexec)/[\w+./-]+`)

// addWrapped adds the programs that a wrapper in a Nix store names.
func (p *Program) addWrapped(ctx context.Context, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() > maxWrapperBytes || !strings.HasPrefix(path, "/nix/store/") {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for _, named := range storeFile.FindAllString(string(text), -1) {
		if _, err := exec.LookPath(named); err != nil {
			continue // it only looked like a program's path
		}
		if err := p.AddExecutable(ctx, named); err != nil {
			return err
		}
	}
	return nil
}

// Add adds a file or folder.
func (p *Program) Add(path string) error {
	resolved, err := p.follow(path)
	if err == nil {
		p.need(resolved)
	}
	return err
}

func (p *Program) need(resolved string) {
	if !slices.Contains(p.Needs, resolved) {
		p.Needs = append(p.Needs, resolved)
	}
}

// follow resolves an absolute path, noting each symbolic link on the way.
func (p *Program) follow(path string) (string, error) {
	resolved, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if err != nil {
			return "", err
		}
		if info.Mode()&os.ModeSymlink == 0 {
			resolved = next
			continue
		}
		target, err := os.Readlink(next)
		if err != nil {
			return "", err
		}
		links++
		if links > maxLinks {
			return "", fmt.Errorf("%s: too many symbolic links", path)
		}
		if p.Links == nil {
			p.Links = map[string]string{}
		}
		p.Links[next] = target
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return resolved, nil
}

// interpreterOf returns a script's #! program or a binary's loader; a static binary has none.
func interpreterOf(path string) (interpreter string, isScript bool, err error) {
	f, err := os.Open(path)
	if err != nil {
		return "", false, err
	}
	defer f.Close()
	line, _, _ := bufio.NewReader(f).ReadLine() // an unreadable file fails as ELF below
	if rest, ok := strings.CutPrefix(string(line), "#!"); ok {
		interpreter, _, _ = strings.Cut(strings.TrimSpace(rest), " ")
		return interpreter, true, nil
	}
	binary, err := elf.NewFile(f)
	if err != nil {
		return "", false, fmt.Errorf("%s: %w", path, err)
	}
	for _, segment := range binary.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			return strings.TrimRight(string(name), "\x00"), false, err
		}
	}
	return "", false, nil
}
