// Package logging sets up the log of a long-running program, and logs the panics that such a program survives.
package logging

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/pflag"
	"go.opentelemetry.io/otel/trace"

	"github.com/pawl-dev/pawl/internal/redact"
)

// Settings holds the values of the log flags. New validates them.
type Settings struct {
	format string
	level  string
}

// AddFlags adds the flags --log-format and --log-level.
func (s *Settings) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.format, "log-format", "",
		"the `format` of logs: text or json (default $PAWL_LOG_FORMAT, else text)")
	flags.StringVar(&s.level, "log-level", "",
		"the least `level` that is logged: debug, info, warn or error (default $PAWL_LOG_LEVEL, else info)")
}

// New returns a logger that redacts credentials in URLs, and adds the ids of the current trace to each line.
// For a flag that is not set, it uses the flag's environment variable.
func (s *Settings) New(w io.Writer) (*slog.Logger, error) {
	levelName := cmp.Or(s.level, os.Getenv("PAWL_LOG_LEVEL"), "info")
	var level slog.Level
	if err := level.UnmarshalText([]byte(levelName)); err != nil {
		return nil, fmt.Errorf("the log level %q is not debug, info, warn or error", levelName)
	}
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: redactAttr}
	format := cmp.Or(s.format, os.Getenv("PAWL_LOG_FORMAT"), "text")
	switch format {
	case "text":
		return slog.New(traceHandler{Handler: slog.NewTextHandler(w, options)}), nil
	case "json":
		return slog.New(traceHandler{Handler: slog.NewJSONHandler(w, options)}), nil
	default:
		return nil, fmt.Errorf("the log format %q is not text or json", format)
	}
}

// redactAttr removes the credentials from the URLs in a string or an error.
func redactAttr(_ []string, attr slog.Attr) slog.Attr {
	switch value := attr.Value.Any().(type) {
	case string:
		return slog.String(attr.Key, redact.Text(value))
	case error:
		return slog.String(attr.Key, redact.Text(value.Error()))
	}
	return attr
}

// traceHandler adds trace_id and span_id to each record whose context has a span.
type traceHandler struct{ slog.Handler }

func (h traceHandler) Handle(ctx context.Context, record slog.Record) error {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		record = record.Clone()
		record.AddAttrs(
			slog.String("trace_id", span.TraceID().String()),
			slog.String("span_id", span.SpanID().String()),
		)
	}
	return h.Handler.Handle(ctx, record)
}

func (h traceHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return traceHandler{Handler: h.Handler.WithAttrs(attrs)}
}

func (h traceHandler) WithGroup(name string) slog.Handler {
	return traceHandler{Handler: h.Handler.WithGroup(name)}
}
