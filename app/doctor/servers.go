package doctor

import (
	"context"

	"genie/app/worker"
	"genie/threads"
)

func (e exam) archive(ctx context.Context) (string, error) {
	w, err := worker.Open(ctx, e.settings, e.stateDir, worker.Options{})
	if err != nil {
		return "", err
	}
	defer w.Close()
	if w.Archive == nil {
		return "not set, so no transcript leaves this host", nil
	}
	if err := w.Archive.Check(ctx); err != nil {
		return "", warning(err.Error(), "check [s3]; until then no thread is collected")
	}
	return "the bucket " + e.settings.S3.Bucket + " answers", nil
}

func (e exam) guard(ctx context.Context) (string, error) {
	g := worker.Guard(e.settings, e.stateDir, nil)
	if g.Model == nil {
		return "not set, so the guards allow nothing and no thread is replayed", nil
	}
	if _, err := g.Review(ctx, threads.In, "How do I update one input of a flake?"); err != nil {
		return "", warning(err.Error(), "check [guard]; until then the guards allow nothing")
	}
	return g.Model.Name + " at " + g.Model.Endpoint + " gave a verdict", nil
}
