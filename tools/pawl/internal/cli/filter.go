package cli

import (
	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/matrix"
)

// addFilterFlags adds the flags by which pawl status and pawl plan select releases.
func addFilterFlags(command *cobra.Command, filter *matrix.Filter) {
	flags := command.Flags()
	flags.StringVar(&filter.State, "state", "",
		"show only releases in these `states`, joined by commas; also accepts stuck, unhealthy and pull-request")
	flags.StringVar(&filter.Cluster, "cluster", "", "show only clusters that match these `globs`, joined by commas")
	flags.StringVar(&filter.Wave, "wave", "", "show only waves that match these `globs`, joined by commas")
	flags.StringVar(&filter.Namespace, "namespace", "",
		"show only namespaces that match these `globs`, joined by commas")
	flags.StringVar(&filter.Label, "label", "",
		"show only clusters that have all these `labels`, each KEY=VALUE or KEY, joined by commas")
}
