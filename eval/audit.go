package eval

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"genie/internal/audit"
)

// describe names what was evaluated. It leaves out expressions and files, which may hold anything.
func describe(req Request, rep Report) string {
	s := req.Source
	tarball, _, _ := strings.Cut(s.Tarball, "?") // the query may be a signature
	pasted := "(files)"
	if req.Expr != "" {
		pasted = "(expression)"
	}
	source := cmp.Or(s.Remote.String(), s.Dir, s.Worktree, s.Name, tarball, pasted)
	if rep.Rev != "" {
		source += "?rev=" + rep.Rev
	}
	return fmt.Sprintf("%s#%.120s", source, req.Attr)
}

// tokenLike stands in for the refusal checks, which take longer to set up than an evaluation takes.
var tokenLike = regexp.MustCompile(`[A-Za-z0-9+/]{24,}`)

func (j *job) audit(ctx context.Context, rep Report, err error) {
	var outcome, detail string
	switch {
	case err != nil && ctx.Err() != nil:
		outcome = "cancelled"
	case err != nil:
		outcome = "error"
		detail = audit.Outcome(err)
	case rep.Cached:
		outcome = string(rep.Result.LimitHit)
		detail = fmt.Sprintf("exit %d, %s, cached", rep.Result.Exit, rep.Tier)
	default:
		outcome = string(rep.Result.LimitHit)
		detail = fmt.Sprintf("exit %d, %s, %d ms", rep.Result.Exit, rep.Tier, rep.Usage.WallMS)
	}
	if err == nil && rep.Result.Exit == 0 && rep.Failure != nil {
		detail += ", with an error in the value"
	}
	req := j.req
	req.Attr = tokenLike.ReplaceAllString(req.Attr, "…")
	j.opts.Audit.Note(audit.InThread(ctx, req.Thread), audit.Evaluation, describe(req, rep), outcome, detail)
}
