package human

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	markedNumber = regexp.MustCompile(`^(\d+(?:[.,]\d+)+)(\s*\pL*)$`)
	withPoint    = regexp.MustCompile(`^(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?$`)
	withComma    = regexp.MustCompile(`^(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?$`)
)

// PlainNumber rewrites a number, which may have a unit, with a decimal point and no grouping.
// The mark is "point", "comma", or empty if it is not known. Other text stays as it is.
func PlainNumber(text, mark string) (string, error) {
	parts := markedNumber.FindStringSubmatch(text)
	if parts == nil {
		return text, nil
	}
	digits, unit := parts[1], parts[2]
	byPoint, byComma := strings.ReplaceAll(digits, ",", ""), strings.NewReplacer(".", "", ",", ".").Replace(digits)
	switch point, comma := mark != "comma" && withPoint.MatchString(digits), mark != "point" && withComma.MatchString(digits); {
	case point && comma:
		return "", fmt.Errorf("%q may have a decimal mark or a mark of thousands: give --decimal-mark point or --decimal-mark comma", text)
	case point:
		return byPoint + unit, nil
	case comma:
		return byComma + unit, nil
	case mark != "":
		return "", fmt.Errorf("%.60q is not a number with a decimal %s, as --decimal-mark says", text, mark)
	}
	return text, nil
}
