package logging

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
)

// CatchPanic runs work. If work panics, CatchPanic logs the panic with its stack, and returns it as an error.
func CatchPanic(ctx context.Context, log *slog.Logger, work func(context.Context) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			log.ErrorContext(ctx, "this is a bug in Pawl", "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("a bug in Pawl: %v", cause)
		}
	}()
	return work(ctx)
}
