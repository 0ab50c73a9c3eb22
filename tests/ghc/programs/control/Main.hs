{-# LANGUAGE MagicHash, StaticPointers, UnboxedSums, UnboxedTuples #-}
-- Calls, frames, switches and static data, with collections in between to try every info table.
module Main (main) where

import Control.Exception
import Data.List (foldl')
import GHC.Exts
import GHC.StaticPtr
import System.IO.Unsafe (unsafePerformIO)
import System.Mem (performGC)

collect :: a -> a
collect x = unsafePerformIO (performGC >> pure x)
{-# NOINLINE collect #-}

data Day = Mon | Tue | Wed | Thu | Fri | Sat | Sun | Eighth | Ninth | Tenth deriving (Bounded, Enum, Eq, Ord, Show)

-- Too many constructors for a pointer's tag.
data Wide = A Int | B | C Char Double | D | E | F !Float !Word | G | H Wide | I | J [Int] deriving (Show)

dense :: Int -> Int
dense n = case n of { -3 -> 9; -2 -> 4; -1 -> 7; 0 -> 1; 1 -> 8; 2 -> 3; 4 -> 6; 5 -> 2; 1000 -> 11; _ -> n * 2 }
{-# NOINLINE dense #-}

high :: Word -> Char
high n = case n of
  { 0x7ffffffffffffffd -> 'a'; 0x7ffffffffffffffe -> 'b'; 0x7fffffffffffffff -> 'c'; 0x8000000000000000 -> 'd'
  ; 0x8000000000000001 -> 'e'; 0x8000000000000002 -> 'f'; 0xffffffffffffffff -> 'g'; _ -> '-' }
{-# NOINLINE high #-}

letter :: Char -> Int
letter c = case c of { 'a' -> 1; 'b' -> 5; 'c' -> 2; 'd' -> 9; 'e' -> 4; 'g' -> 3; 'λ' -> 7; _ -> 0 }
{-# NOINLINE letter #-}

many :: Int -> Int# -> [Int] -> Double# -> Int -> Int# -> Int -> Float# -> Int -> Int# -> Int -> Int
many a b c d e f g h i j k = collect a + I# b + sum c + truncate (D# d) + e * I# f + collect g + truncate (F# h) + i - I# j * k
{-# NOINLINE many #-}

type Ten = (# Int, Int#, Int, Double#, Int, Int#, Int, Int, Int#, Int #)

ten :: Int -> Ten
ten n@(I# m) = (# n + 1, m, n + 2, int2Double# m, n + 3, m *# 2#, n + 4, n + 5, m *# 3#, n + 6 #)
{-# NOINLINE ten #-}

total :: Ten -> Int
total (# a, b, c, d, e, f, g, h, i, j #) = a + I# b + c + truncate (D# d) + e + I# f + g + h + I# i + j
{-# NOINLINE total #-}

-- Seventy words are live across the collection, which takes a large bitmap.
largeFrame :: Int -> Int
largeFrame n = case (# ten n, ten (n + 1), ten (n + 2), ten (n + 3), ten (n + 4), ten (n + 5), ten (n + 6) #) of
  (# a, b, c, d, e, f, g #) -> collect n `seq` total a + total b + total c + total d + total e + total f + total g
{-# NOINLINE largeFrame #-}

classify :: Int -> (# Int# | Double# | (# Int, Float# #) | (# #) #)
classify n@(I# m) = case n `mod` 4 of
  0 -> (# m | | | #)
  1 -> (# | int2Double# m | | #)
  2 -> (# | | (# n + 1, 0.5# #) | #)
  _ -> (# | | | (# #) #)
{-# NOINLINE classify #-}

describe :: Int -> String
describe n = case classify n of
  (# i | | | #) -> show (I# i)
  (# | d | | #) -> show (D# d)
  (# | | (# i, f #) | #) -> show (i, F# f)
  (# | | | _ #) -> "nothing"

-- Only the reference table of `later` keeps this alive.
squares :: [Int]
squares = map (^ (2 :: Int)) [1 .. 2000]
{-# NOINLINE squares #-}

later :: Int -> Int
later n = collect n `seq` squares !! n
{-# NOINLINE later #-}

newtype Alias = Alias [Int]

alias :: Alias
alias = Alias squares
{-# NOINLINE alias #-}

main :: IO ()
main = do
  print ([minBound .. maxBound :: Day], map fromEnum [Sun, Tenth], toEnum 8 > Sun)
  print (collect [A 1, B, C 'x' 2.5, D, E, F 1.5 7, G, H I, J [1, 2]])
  print (map dense ([-5 .. 7] ++ [1000, minBound, maxBound]), map letter "abcdefghλ")
  putStrLn (map high ([0x7ffffffffffffffb .. 0x8000000000000004] ++ [0, maxBound]))
  print [collect f 5 6# 7 8.5# 9 10# 11 | f <- [many 1 2# [3] 4.5##, collect many 2 3# [] 1.0##]]
  print (map largeFrame [1, 100], map describe [4 .. 7])
  print (later 10, later 1999, case collect alias of Alias xs -> length xs)
  print (foldr (+) 0 [1 .. 1000000 :: Int], foldl' (flip (:)) [] [1 .. 300000 :: Int] !! 7)
  print ("nul\0inside, \"quotes\", a \\, @function, é and 😀", C# (indexCharOffAddr# "a\0b\255"# 3#))
  try (evaluate (1 `div` collect (0 :: Int))) >>= \outcome -> print (outcome :: Either ArithException Int)
  handle (\(ErrorCall text) -> putStrLn text) (evaluate (sum (collect [1, errorWithoutStackTrace "thrown" :: Int])) >>= print)
  unsafeLookupStaticPtr (staticKey (static dense)) >>= print . fmap (\pointer -> deRefStaticPtr pointer (4 :: Int) :: Int)
