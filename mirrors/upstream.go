package mirrors

import (
	"context"
	"net"
	"net/url"

	"genie/internal/fault"
	"genie/internal/progress"
	"genie/internal/waiting"
)

// toUpstream returns a run that can reach the repository and nothing else but
// the allowlist, and the URL by which git knows it there.
func (m *Mirror) toUpstream(ctx context.Context) (gitRun, string, error) {
	run := gitRun{what: "fetch " + m.remote.String(), wait: waiting.ToFetch, hasPlace: m.isWriter}
	progress.Sayf(ctx, "%s", run.what)
	target, rewritten, err := m.s.opts.Rewrite.apply(m.remote)
	if err != nil {
		return run, "", err
	}
	if target.Scheme == "file" {
		repo, ok := findLocal(target.Path, m.remote.foldsCase())
		if !ok {
			return run, "", fault.BadRequest.Errorf(
				"the repository %s was %w where mirrors.rewrite points; check its name", m.remote, ErrNoRepository)
		}
		run.env = []string{"GIT_ALLOW_PROTOCOL=file"}
		run.mounts = repositoryMounts(repo)
		return run, (&url.URL{Scheme: "file", Path: repo}).String(), nil
	}
	session := m.s.opts.Egress.NewSession()
	if rewritten {
		if err := session.Exempt(target); err != nil {
			return run, "", fault.BadRequest.Errorf("mirrors.rewrite: %s: %w", target, err)
		}
	}
	run.session = session
	if target.Scheme == "git" {
		// This protocol knows no proxies, so the sandbox's one port leads straight to the daemon.
		run.serve = func(ctx context.Context, l net.Listener) { session.Forward(ctx, l, target) }
		run.env = []string{"GIT_ALLOW_PROTOCOL=git", "GIT_OVERRIDE_VIRTUAL_HOST=" + target.Host}
		return run, "git://" + m.s.opts.Sandbox.Reach(target.Host) + target.EscapedPath(), nil
	}
	run.serve = session.Serve
	run.mounts, run.env = m.s.opts.Sandbox.Certificates(m.s.opts.Egress.CABundle)
	return run, target.String(), nil
}
