.PHONY: install
install: all
	for file in $(PROGRAMS); do install -D -m 755 $(BUILD)/$$file "$(DESTDIR)$(PREFIX)/$$file" || exit; done
