package fault

import "context"

// Cause returns why ctx ended in place of err, which is then only a symptom. No error stays none.
func Cause(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
