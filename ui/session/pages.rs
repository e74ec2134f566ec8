//! Reading lists, so that every one of them can be filtered and sorted, whatever its source.

use std::time::Duration;

use kinformer::inspect::{InspectError, List, Page, Query, Source};

use super::{Session, overview};
use crate::term::text::count;

/// In place of an informer's name, it asks for the writers of all of them.
pub const ALL_TYPES: &str = "*";
/// Of a list that is not of objects, this many rows are filtered and sorted.
const MOST_ROWS: usize = 200_000;
const POLL: Duration = Duration::from_millis(20);

impl Session {
    /// A page of what is on show.
    pub async fn page(&self, query: Query) -> Result<Page, InspectError> {
        let source = self.shown();
        if query.informer == ALL_TYPES {
            let updated = self.updated.lock().clone();
            return overview::writers(&*source, updated, &query).await;
        }
        if query.list.is_of_objects() || (query.filter.is_empty() && query.sort.is_none()) {
            return source.page(query).await;
        }
        let whole = first_rows(&*source, &query.informer, query.list.clone(), MOST_ROWS).await?;
        let cut = (whole.total > MOST_ROWS).then(|| {
            format!("Only the first {} of {} rows are sorted and searched.", count(MOST_ROWS), count(whole.total))
        });
        let columns: Vec<&str> = whole.columns.iter().map(String::as_str).collect();
        let mut page = query.page_of(&columns, whole.rows);
        page.note = cut.or(page.note).or(whole.note);
        Ok(page)
    }
}

/// A list from its start, once the source has worked it out. A source may give fewer rows at a time than it is asked for.
pub async fn first_rows(source: &dyn Source, informer: &str, list: List, most: usize) -> Result<Page, InspectError> {
    let mut query = Query::new(informer, list, most);
    let mut whole = finished(source, &query).await?;
    while whole.rows.len() < whole.total.min(most) {
        query.window.position = whole.rows.len();
        let page = finished(source, &query).await?;
        whole.rows.extend(page.rows.into_iter().skip(query.window.position.saturating_sub(page.start)));
        if whole.rows.len() == query.window.position {
            break;
        }
    }
    Ok(whole)
}

async fn finished(source: &dyn Source, query: &Query) -> Result<Page, InspectError> {
    loop {
        let page = source.page(query.clone()).await?;
        if page.progress.is_none() {
            return Ok(page);
        }
        // In real time, since virtual time may stand still.
        let _ = tokio::task::spawn_blocking(|| std::thread::sleep(POLL)).await;
    }
}
