package text

import (
	"fmt"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// DescribeFix says how far an edit of the values unblocks a version, in one sentence without its full stop.
func DescribeFix(fix *pawlv1.Fix) string {
	if fix.GetReason() == "" || fix.GetStatus() == pawlv1.FixStatus_FIX_STATUS_PENDING {
		return fixHeadline(fix)
	}
	return fixHeadline(fix) + ": " + fix.GetReason()
}

func fixHeadline(fix *pawlv1.Fix) string {
	version := fix.GetVersion()
	switch fix.GetStatus() {
	case pawlv1.FixStatus_FIX_STATUS_PROVED:
		if len(fix.GetRemaining()) > 0 {
			return "A proved edit makes the values suit " + version + ", but the upgrade still needs a person"
		}
		return "A proved edit makes the values suit " + version
	case pawlv1.FixStatus_FIX_STATUS_PARTIAL:
		return "An edit for " + version + " is only a suggestion"
	case pawlv1.FixStatus_FIX_STATUS_AMBIGUOUS:
		return "A person must choose the edit for " + version
	case pawlv1.FixStatus_FIX_STATUS_OUT_OF_BUDGET:
		return "The search for an edit for " + version + " did not finish"
	case pawlv1.FixStatus_FIX_STATUS_PENDING:
		return "Pawl is still searching for an edit of the values for " + version
	default:
		return "No edit was found for " + version
	}
}

var conversionPhrases = map[pawlv1.Conversion]string{
	pawlv1.Conversion_CONVERSION_INVERT:      ", inverted",
	pawlv1.Conversion_CONVERSION_REGISTRY:    ", keeping only the registry",
	pawlv1.Conversion_CONVERSION_REPOSITORY:  ", without the registry",
	pawlv1.Conversion_CONVERSION_TO_STRING:   ", as a string",
	pawlv1.Conversion_CONVERSION_FROM_STRING: ", without quotes",
}

// DescribeFixEdit describes an edit without its location, as in "move ingress.class to ingress.className".
func DescribeFixEdit(edit *pawlv1.FixEdit) string {
	action := Word(edit.GetAction(), "VALUE_ACTION_")
	switch {
	case edit.GetTo() != "":
		conversion := conversionPhrases[edit.GetConversion()]
		return fmt.Sprintf("%s %s to %s%s", action, edit.GetPath(), edit.GetTo(), conversion)
	case edit.GetValue() != "":
		return fmt.Sprintf("%s %s to %s", action, edit.GetPath(), edit.GetValue())
	}
	return action + " " + edit.GetPath()
}
