package policy

var (
	stepMeanings = map[Size]string{
		Patch: "only the last of the three numbers may rise",
		Minor: "anything but the first number may rise; below 1.0, only the last",
		Major: "any newer stable version may be taken",
	}
	orderMeanings = map[Order]string{
		Newest: "the one that was built last", Numerical: "the highest number", Alphabetical: "the last in alphabetical order", Semver: "the highest version",
	}
	preflightMeanings = map[string]string{
		"on": "a version that fails to render well is passed over", "strict": "a version that cannot be checked in full is passed over too",
		"warn": "findings are shown, and stop nothing", "off": "nothing is rendered",
	}
)

// Describe says what a setting means to someone who does not know its syntax, or returns "".
func Describe(key Key, settings Settings) string {
	switch setting := settings[key]; key {
	case KeyChart:
		return setting.Range.describe()
	case KeyImages:
		return setting.Image.describe(OrderOf(settings))
	case KeySkip:
		return "those are never taken"
	case KeyHold:
		return "nothing moves while that is there"
	case KeyGroup:
		return "it moves in one commit with the others of that group, or not at all"
	case KeyPreflight:
		return preflightMeanings[setting.Text]
	case KeyAccept:
		return "that one may be taken despite its findings or its quarantine"
	case KeyIgnoreRollback:
		return "going back from that does not quarantine the versions below it"
	case KeyMinAge:
		return "a version is taken only once it has been published for that long"
	case KeyWindow:
		if setting.Text == always {
			return "it may move at any time"
		}
		return "it moves only while that window is open"
	case KeyAutoRollback:
		return map[string]string{"true": "an upgrade that fails in an observed cluster is rolled back there", "false": "an upgrade that fails is left as it is"}[setting.Text]
	case KeyDelivery:
		return map[string]string{
			DeliveryCluster: "it is patched in the cluster, provided that git does not have it", DeliveryRequest: "it goes by pull request",
		}[setting.Text]
	case KeyAutoMerge:
		return map[string]string{"true": "Pawl merges its pull request once the checks have passed", "false": "a person merges its pull request"}[setting.Text]
	case KeyWaves:
		return map[string]string{"true": "it follows the earlier waves", "false": "it does not wait for earlier waves"}[setting.Text]
	default:
		return ""
	}
}

func (r Range) describe() string {
	if r.IsWritten() {
		return "only versions in that range may be taken"
	}
	return stepMeanings[r.largest]
}

func (p Image) describe(order Order) string {
	switch {
	case p.FollowsDigest:
		return "the tag stays, and its digest is kept up to date"
	case p.HasKey() && order == Newest:
		return "of the tags that fit and whose key is not lower, " + orderMeanings[order] + " is taken"
	case p.HasKey():
		return "of the tags that fit, " + orderMeanings[order] + " is taken, going by the group named key"
	case p.IsPattern():
		return "of the tags that fit, " + orderMeanings[order] + " is taken"
	}
	return p.Range.describe() + ", in the shape and variant of the current tag"
}
