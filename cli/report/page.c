/* Writes the report's web page. It is fixed text but for one block of JSON, which its script shows
 * through textContent and a canvas. So users' text is never read as markup. */
#include "base/embed.h"
#include "cli/report/report.h"

EMBED_TEXT(report_html, "cli/report/page.html");
EMBED_TEXT(report_style, "cli/report/page.css");
EMBED_TEXT(report_tables, "cli/report/tables.js");
EMBED_TEXT(report_charts, "cli/report/charts.js");
EMBED_TEXT(report_plots, "cli/report/results.js");

/* Escapes "<", the only character with which JSON could end its script element. */
static int append_data(const char *data, size_t size, void *out) {
    for (size_t i = 0; i < size; i++)
        if (data[i] == '<')
            buffer_puts(out, "\\u003c");
        else
            buffer_putc(out, data[i]);
    return buffer_status(out);
}

void report_render(const json_t *data, Buffer *out) {
    buffer_printf(out, "%s<style>\n%s</style>\n<script id=\"data\" type=\"application/json\">",
                  report_html, report_style);
    must(json_dump_callback(data, append_data, out, JSON_COMPACT | JSON_REAL_PRECISION(16)));
    buffer_printf(out, "</script>\n<script>\n%s\n%s\n%s</script>\n", report_tables, report_charts,
                  report_plots);
    must(buffer_status(out));
}
