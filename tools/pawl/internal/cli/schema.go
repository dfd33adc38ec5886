package cli

import (
	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/schema"
)

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of pawl.yaml",
		Long: `Print the JSON Schema of pawl.yaml, so that an editor can validate and complete the file.
Save the schema, and then start pawl.yaml with this comment:

  # yaml-language-server: $schema=pawl.schema.json`,
		Example:           "  pawl schema > pawl.schema.json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			_, err := a.stdout.Write(schema.PolicyFile)
			return err
		},
	}
}
