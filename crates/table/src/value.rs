//! What a cell holds.

use std::borrow::Cow;
use std::fmt::{Display, Write};
use std::sync::Arc;

/// One cell, which may borrow from its row. Most are made with `.into()`, from `Option`s too.
pub enum Value<'a> {
    /// Not known.
    Null,
    /// A whole number.
    Int(i64),
    /// A number. One that is not finite is written as null.
    Float(f64),
    /// True or false.
    Bool(bool),
    /// Text.
    Text(Cow<'a, str>),
    /// Text that is formatted as it is written, without allocating.
    Shown(&'a dyn Display),
    /// Nanoseconds since the Unix epoch. It is written in UTC, to the microsecond.
    Time(i64),
    /// A list, map or list of records that the row holds, such as a `Vec` of [`Item`]s.
    Items(&'a dyn Items),
    /// A nested cell that is made on demand: the fields of the first item, then of the second, and so on.
    Fields(Vec<Value<'a>>),
}

impl Value<'_> {
    /// The text of a text cell. It may be put together in `scratch`.
    #[inline]
    pub fn as_text<'s>(&'s self, scratch: &'s mut String) -> Option<&'s str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Shown(shown) => {
                scratch.clear();
                write!(scratch, "{shown}").ok()?;
                Some(scratch)
            }
            _ => None,
        }
    }

    /// The number in a cell of either numeric kind, if it is finite.
    #[inline]
    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Int(int) => Some(int as f64),
            Self::Float(float) if float.is_finite() => Some(float),
            _ => None,
        }
    }

    /// Visits each field of each item of a nested cell, and says whether it is one.
    pub fn each_field(&self, visit: &mut dyn FnMut(&Value<'_>)) -> bool {
        match self {
            Self::Items(items) => items.each_field(visit),
            Self::Fields(fields) => fields.iter().for_each(visit),
            _ => return false,
        }
        true
    }
}

/// An element of a nested cell.
pub trait Item {
    /// Visits its fields in order: one text in a list, a key and a number in a map, or the
    /// fields that [`Kind::Records`](crate::Kind::Records) names.
    fn fields(&self, visit: &mut dyn FnMut(&Value<'_>));
}

/// The elements of a nested cell.
pub trait Items {
    /// Visits each field of each item.
    fn each_field(&self, visit: &mut dyn FnMut(&Value<'_>));
}

impl<I: Item> Items for Vec<I> {
    fn each_field(&self, visit: &mut dyn FnMut(&Value<'_>)) {
        self.iter().for_each(|item| item.fields(visit));
    }
}

impl<A: Item, B: Item> Item for (A, B) {
    fn fields(&self, visit: &mut dyn FnMut(&Value<'_>)) {
        self.0.fields(visit);
        self.1.fields(visit);
    }
}

macro_rules! items {
    ($($type:ty => |$it:ident| $value:expr;)*) => {$(
        impl Item for $type {
            fn fields(&self, visit: &mut dyn FnMut(&Value<'_>)) {
                let $it = self;
                visit(&$value.into());
            }
        }
    )*};
}

items! {
    String => |it| it;
    &str => |it| *it;
    Arc<str> => |it| &**it;
    f32 => |it| *it;
    f64 => |it| *it;
    i64 => |it| *it;
}

macro_rules! conversions {
    ($($($type:ty),* => |$it:ident| $value:expr;)*) => {$($(
        #[allow(clippy::useless_conversion, reason = "one arm serves a type and the narrower ones")]
        impl<'a> From<$type> for Value<'a> {
            #[inline]
            fn from($it: $type) -> Self {
                $value
            }
        }
    )*)*};
}

conversions! {
    u8, u16, u32, i32, i64 => |it| Self::Int(it.into());
    u64, usize => |it| Self::Int(it.try_into().unwrap_or(i64::MAX));
    f32, f64 => |it| Self::Float(it.into());
    bool => |it| Self::Bool(it);
    &'a str, &'a String, String, Cow<'a, str> => |it| Self::Text(it.into());
}

impl<'a, I: Item> From<&'a Vec<I>> for Value<'a> {
    fn from(items: &'a Vec<I>) -> Self {
        Self::Items(items)
    }
}

impl<'a, V: Into<Value<'a>>> From<Option<V>> for Value<'a> {
    #[inline]
    fn from(value: Option<V>) -> Self {
        value.map_or(Self::Null, V::into)
    }
}

impl<'a, V: Into<Value<'a>>> FromIterator<V> for Value<'a> {
    fn from_iter<I: IntoIterator<Item = V>>(fields: I) -> Self {
        Self::Fields(fields.into_iter().map(V::into).collect())
    }
}
