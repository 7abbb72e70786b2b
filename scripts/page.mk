# The HTML report's page is written as ordinary files in analyze/render/html/page, and compiled in as strings.

PAGE_SCRIPTS = $(addprefix analyze/render/html/page/,common.js chart.js holders.js flame.js tables.js main.js)

# $(call embed,NAME,FILES)
embed = echo 'const unsigned char $(1)[] = {' && cat $(2) | od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g' && echo '0};'

$(BUILD)/obj/page_source.c: analyze/render/html/page/body.html analyze/render/html/page/page.css $(PAGE_SCRIPTS) scripts/page.mk
	@mkdir -p $(@D)
	{ $(call embed,page_body,analyze/render/html/page/body.html) && $(call embed,page_style,analyze/render/html/page/page.css) && \
		$(call embed,page_script,$(PAGE_SCRIPTS)); } >$@.part
	mv $@.part $@

$(BUILD)/obj/page_source.o: $(BUILD)/obj/page_source.c
	$(COMPILE) -c $< -o $@

$(BUILD)/bin/memtrace-report $(BUILD)/libtested.a: $(BUILD)/obj/page_source.o
