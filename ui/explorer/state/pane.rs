//! One table's state: its window of rows, its cursor, and the request that is on its way.

use kinformer::inspect::{InspectError, InspectErrorKind, List, Page, Query, Sort, Window};

use super::cells;
use super::sheet::Sheet;

#[derive(Default)]
pub struct Pane {
    pub page: Page,
    /// Whether `page` is an answer, and not just empty.
    pub loaded: bool,
    pub error: Option<String>,
    pub filter: String,
    pub sort: Option<Sort>,
    /// Each column's widest cell so far, so that columns do not jump while scrolling.
    pub widths: Vec<usize>,
    pub window: Window,
    /// The informer and the list that the page is of.
    informer: String,
    list: Option<List>,
    asked: Option<Request>,
    /// It must be asked for again, whatever is on its way.
    stale: bool,
    /// It should be asked for again, once nothing is on its way.
    pub due: bool,
    /// The rows are those of the filter and the order that are set.
    has_its_own_rows: bool,
}

/// A request that is on its way.
struct Request {
    serial: u64,
    /// The move that it carries.
    shift: isize,
    /// It only brings the rows on show up to date, so the cursor need not wait for it.
    is_a_refresh: bool,
    /// How far the cursor has moved meanwhile.
    moved: isize,
}

impl Pane {
    pub fn is_waiting(&self) -> bool {
        self.asked.is_some()
    }

    pub fn awaits_other_rows(&self) -> bool {
        self.asked.as_ref().is_some_and(|request| !request.is_a_refresh || self.window.shift != 0)
    }

    pub fn is_incomplete(&self) -> bool {
        self.page.progress.is_some()
    }

    /// Starts afresh if the table is now about something else.
    pub fn point_at(&mut self, informer: &str, list: Option<List>, rows: usize) {
        if self.informer != informer || self.list != list {
            let same_type = self.informer == informer;
            // The old rows stay until the new ones come, so that moving through a list does not flicker.
            let page = if same_type && list.is_some() { std::mem::take(&mut self.page) } else { Page::default() };
            let sort = self.sort.filter(|_| same_type);
            *self = Self { informer: informer.to_owned(), list, page, sort, stale: true, ..Self::default() };
        }
        self.stale |= std::mem::replace(&mut self.window.rows, rows) != rows;
    }

    /// The request to make now, if one is needed.
    pub fn request(&mut self, serial: u64) -> Option<Query> {
        let list = self.list.clone()?;
        if !self.stale && (self.is_waiting() || !(self.due || self.window.shift != 0)) {
            return None;
        }
        let shift = self.window.shift;
        let is_a_refresh = !self.stale && shift == 0 && !self.is_incomplete();
        self.asked = Some(Request { serial, shift, is_a_refresh, moved: 0 });
        self.stale = false;
        self.due = false;
        Some(self.query(list))
    }

    fn query(&self, list: List) -> Query {
        let mut query = Query::new(&self.informer, list, 0);
        query.filter = self.filter.clone();
        query.in_columns = true;
        query.sort = self.sort;
        query.window = self.window.clone();
        query
    }

    /// Shows rows that are all at hand.
    pub fn show_sheet(&mut self, sheet: Sheet, follows: bool) {
        // The list of a query counts only for a source.
        let page = self.query(List::Cache).page_of(&sheet.columns, sheet.rows);
        self.window.shift = 0;
        self.show(page, follows);
    }

    /// Takes an answer, and says whether it changes the screen.
    pub fn receive(&mut self, serial: u64, answer: Result<Page, InspectError>, follows: bool) -> bool {
        let Some(request) = self.asked.take_if(|request| request.serial == serial) else { return false };
        self.window.shift = self.window.shift.saturating_sub(request.shift);
        // The last rows of a program that is out of reach stay, and the status line says why they are old.
        let is_out_of_reach =
            |error: &InspectError| matches!(error.kind(), InspectErrorKind::Interrupted | InspectErrorKind::Ended);
        if self.has_its_own_rows && answer.as_ref().is_err_and(is_out_of_reach) {
            return false;
        }
        let changed = !self.loaded || answer.as_ref().ok() != Some(&self.page) || self.error.is_some();
        self.error = answer.as_ref().err().map(ToString::to_string);
        self.has_its_own_rows = true;
        self.show(answer.unwrap_or_default(), follows);
        if request.moved != 0 {
            self.shift(request.moved, follows);
        }
        changed
    }

    fn show(&mut self, page: Page, follows: bool) {
        if self.widths.len() != page.columns.len() {
            self.widths = vec![0; page.columns.len()];
        }
        for (width, natural) in self.widths.iter_mut().zip(cells::natural_widths(&page)) {
            *width = natural.max(*width);
        }
        self.page = page;
        self.loaded = true;
        // Rows that stand in for a sort or a search must not catch the cursor.
        self.anchor(follows || self.is_incomplete());
    }

    fn anchor(&mut self, follows: bool) {
        let Page { cursor, start, .. } = self.page;
        self.window.anchor = self.page.selected().filter(|_| !follows || cursor > 0).map(|row| row.id.clone());
        self.window.position = cursor;
        self.window.above = cursor.saturating_sub(start);
    }

    /// Moves the cursor: at once within the rows at hand, and otherwise with the next request.
    pub fn shift(&mut self, by: isize, follows: bool) {
        let target = self.page.cursor.saturating_add_signed(by).min(self.page.total.saturating_sub(1));
        let is_at_hand = (self.page.start..self.page.start + self.page.rows.len()).contains(&target);
        if is_at_hand && !self.awaits_other_rows() {
            self.asked.iter_mut().for_each(|request| request.moved += target as isize - self.page.cursor as isize);
            self.page.cursor = target;
            self.anchor(follows);
        } else {
            let total = self.page.total as isize;
            self.window.shift = self.window.shift.saturating_add(by).clamp(-2 * total, 2 * total);
        }
    }

    pub fn select(&mut self, id: String) {
        self.window.anchor = Some(id);
        self.window.shift = 0;
        self.window.above = usize::MAX;
        self.stale = true;
    }

    /// Goes back to the top, in another order or with other rows.
    pub fn rearrange(&mut self, filter: String, sort: Option<Sort>) {
        if (&filter, sort) != (&self.filter, self.sort) {
            self.filter = filter;
            self.sort = sort;
            self.has_its_own_rows = false;
            self.stale = true;
            self.window.anchor = None;
            self.window.position = 0;
            self.window.shift = 0;
        }
    }
}
