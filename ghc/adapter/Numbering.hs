{-# LANGUAGE BangPatterns #-}

-- | Assigns numbers to keys in order of first use. The hash table is unboxed, as it is probed for every expression node.
module Numbering (Numbering, newNumbering, internKey, allocateNumber) where

import Control.Monad (forM_, when)
import Data.Array.Base (getNumElements, unsafeRead, unsafeWrite)
import Data.Array.IO (IOUArray, newArray)
import Data.Bits (unsafeShiftR, xor, (.&.))
import Data.IORef

-- | A count, and slots of four words: the two halves of a key, and its number plus one, which is zero in a free slot.
data Numbering = Numbering !(IOUArray Int Int) !(IORef (IOUArray Int Int))

newNumbering :: IO Numbering
newNumbering = Numbering <$> newArray (0, 0) 0 <*> (newArray (0, 1023) 0 >>= newIORef)

-- | The index of the slot that contains a key, or of the free slot where it would be inserted.
findSlot :: IOUArray Int Int -> Int -> Int -> IO Int
findSlot slots !first !second = do
  mask <- subtract 4 <$> getNumElements slots
  let probe :: Int -> IO Int
      probe !index = do
        number <- unsafeRead slots (index + 2)
        a <- unsafeRead slots index
        b <- unsafeRead slots (index + 1)
        if number == 0 || a == first && b == second then pure index else probe ((index + 4) .&. mask)
      mix x = (x `xor` (x `unsafeShiftR` 29)) * 0x1e3779b97f4a7c15
  probe ((mix (mix first + second) `unsafeShiftR` 32) .&. mask)
{-# INLINE findSlot #-}

writeSlot :: IOUArray Int Int -> Int -> Int -> Int -> IO ()
writeSlot slots !first !second !stored = do
  index <- findSlot slots first second
  unsafeWrite slots index first >> unsafeWrite slots (index + 1) second >> unsafeWrite slots (index + 2) stored

-- | A number that no key has.
allocateNumber :: Numbering -> IO Int
allocateNumber (Numbering count table) = do
  number <- unsafeRead count 0
  unsafeWrite count 0 (number + 1)
  old <- readIORef table
  size <- getNumElements old
  when (8 * number >= size) $ do
    new <- newArray (0, 4 * size - 1) 0
    forM_ [0 .. size `div` 4 - 1] $ \slot -> do
      [first, second, stored] <- mapM (unsafeRead old . (4 * slot +)) [0, 1, 2]
      when (stored /= 0) (writeSlot new first second stored)
    writeIORef table new
  pure number

-- | The number of a key. For a new key, @writeDefinition@ runs first, and the key then gets the next number.
internKey :: Numbering -> Int -> Int -> IO () -> IO Int
internKey numbering@(Numbering _ table) !first !second writeDefinition = do
  slots <- readIORef table
  stored <- findSlot slots first second >>= unsafeRead slots . (+ 2)
  if stored /= 0 then pure $! stored - 1 else writeDefinition >> insertKey numbering first second
{-# INLINE internKey #-}

insertKey :: Numbering -> Int -> Int -> IO Int
insertKey numbering@(Numbering _ table) !first !second = do
  number <- allocateNumber numbering
  slots <- readIORef table
  writeSlot slots first second (number + 1)
  pure number
